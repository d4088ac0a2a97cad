// Kueue's objects, as far as they bear on a decision.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/quantity.h"
#include "model/selector.h"

namespace berth {

struct Flavor {
  Labels node_labels;
  std::vector<Taint> node_taints;
  std::vector<Toleration> tolerations;
  std::string fault;  // What is wrong with its manifest; empty if nothing is.
};

struct FlavorQuota {
  std::string flavor;
  Resources nominal;
};

// A pod takes all of a group's resources from one of its flavors, tried in order.
struct ResourceGroup {
  Strings covered;
  std::vector<FlavorQuota> flavors;
};

struct ClusterQueue {
  std::string name;
  std::vector<ResourceGroup> groups;
  std::optional<Selector> namespace_selector;  // Without one, it admits no namespace.
  bool strict_fifo = false;
  bool stopped = false;
  std::string fault;
};

struct LocalQueue {
  std::string cluster_queue;
  bool stopped = false;
  std::string fault;
};

struct Policy {
  std::map<std::string, Flavor> flavors;
  std::map<std::string, ClusterQueue> cluster_queues;
  std::map<std::string, std::map<std::string, LocalQueue>> local_queues;  // By namespace, then by name.
  std::map<std::string, Labels> namespace_labels;
  bool gpus_need_a_queue = false;

  [[nodiscard]] const LocalQueue* FindLocalQueue(const std::string& ns, const std::string& name) const;
  // Why the queue admits nothing, or "" if it is active.
  [[nodiscard]] std::string WhyInactive(const ClusterQueue& queue) const;
  // A sentence that says so, and names the likely queue.
  [[nodiscard]] std::string DescribeMissingLocalQueue(const std::string& ns, const std::string& name) const;
};

template <class Map>
Strings KeysOf(const Map& map) {
  Strings keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

// `flavor "x" does not exist`, with the likely name or the advice to create it.
std::string DescribeMissing(std::string_view kind, std::string_view name, const Strings& existing);

}  // namespace berth
