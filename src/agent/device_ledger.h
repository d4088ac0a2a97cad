// The pods of one node, and which cards each holds. It is the agent's own ledger: the kubelet's device ids are only
// tokens, and nothing is handed out that is not free here.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/agent_exchange.h"
#include "api/object.h"
#include "devices/device_manager.h"
#include "devices/kubelet/messages.h"
#include "engine/placement/placer.h"
#include "manifest/core/pod.h"

namespace berth::agent {

struct LedgerPod {
  std::string uid;
  manifest::PodSpec spec;
  bool wants_shares = false;  // It asks the kubelet for kShareResource in place of nvidia.com/gpu.
  bool admitted = false;      // The kubelet has admitted it, according to its status.
  bool ended = false;
  bool refused = false;
  bool is_rival = false;
  std::optional<Duration> killed_at;  // By Uptime(): when its grace period ends, if it is being deleted.
  bool is_foreign_pod = true;         // berth's scheduler chose no cards for it.
  std::vector<HeldCard> cards;
  devices::DevicesByResource tokens;
  std::map<std::string, size_t> served;  // By resource: index after the last container given devices.

  [[nodiscard]] bool holds() const { return !ended && !refused && !cards.empty(); }
};

class DeviceLedger {
 public:
  // Takes the pod, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* pod);
  // After a restart, restores the cards of pods that berth did not place: from the last report, else from device ids.
  void Recover(const std::vector<PodOnCards>& foreign_pods, const devices::PodDevices& devices,
               const devices::DeviceManager& device_manager);

  // Null unless the node has the pod.
  LedgerPod* Find(const std::string& id);
  [[nodiscard]] const std::map<std::string, LedgerPod>& all() const { return pods_; }
  // The pods that hold cards, identified by uid, including the incoming pods that Expect() last accepted.
  [[nodiscard]] std::vector<devices::GpuHolder> GpuHolders() const;
  [[nodiscard]] std::string HolderOf(pid_t pid) const;

  // Reserves cards for the pods about to be bound, in ticket order, and returns the reason for each refusal. Tickets in
  // `promised` are already acknowledged and may be bound at any moment, so they keep their cards whatever has changed.
  StringMap Expect(const Arrivals& arrivals, const std::set<std::string>& promised, const Node& node);
  // Forgets which containers were given devices, since a restarted kubelet may request them again.
  void ForgetServed();
  // The pod of NVIDIA's device plugin on this node, or "".
  [[nodiscard]] std::string FindOtherPluginPod() const;
  // Picks free cards for a pod that berth did not place. For berth's own, checks that no other pod holds its cards.
  Status Assign(LedgerPod& pod, const Node& node);

  // The device lists to advertise to the kubelet, by resource.
  [[nodiscard]] std::map<std::string, std::vector<devices::PluginDevice>> DeviceLists(const Node& node) const;

 private:
  std::map<std::string, LedgerPod> pods_;
  std::vector<devices::GpuHolder> expected_;
};

// The kubelet device ids for a held card or MIG instance: one for each replica.
Strings TokensOf(const Node& node, const HeldCard& held);

}  // namespace berth::agent
