// A NodeGroup: like nodes that berth may buy from one provider.
#pragma once

#include "api/field.h"
#include "model/supply.h"

namespace berth::manifest {

inline constexpr std::int64_t kMaxGroupNodes = 2000;

struct NodeGroup {
  std::string name;
  Value spec;         // As it was written.
  std::string cloud;  // The key under `provider`.
  std::int64_t least = 0;
  std::int64_t most = 0;
  std::optional<Money> price;
  bool preemptible = false;
  Duration idle_time{};
  Duration boot_timeout{};
  Duration notice_period{};
  Strings notice_signs;  // The taints and conditions that are a notice.
  Strings domains{""};
  bool has_rdma = false;  // The nodes of one domain share a network.
  std::string shape;
  std::optional<Duration> boot_time;  // Only where it is simulated; likewise the next.
  std::optional<Duration> mean_life;
  Value node_spec;  // The template's, filled in from the shape.
  Node node;        // Its cards are not yet set up or advertised, and it lacks LabelsOf().
  std::string fault;

  [[nodiscard]] const Value& provider() const { return spec["provider"][cloud]; }
};

NodeGroup ReadNodeGroup(const Field& object);

// What berth writes on the group's nodes.
Labels LabelsOf(const NodeGroup& group, const std::string& domain);
// With those, and with what the cloud will add.
Node ExpectedNodeOf(const NodeGroup& group, const std::string& domain);
// For the simulated provider.
Value SimulatedNodeOf(const NodeGroup& group, const std::string& domain, const std::string& name);

// Leaves a missing one empty.
std::optional<Duration> ReadDuration(const Field& field);

}  // namespace berth::manifest
