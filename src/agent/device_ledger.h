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
  bool admitted = false;      // As far as its status says.
  bool ended = false;
  bool refused = false;
  bool is_rival = false;
  std::optional<Duration> killed_at;  // By Uptime(): when its grace period ends, if it is being deleted.
  bool is_foreign_pod = true;         // berth's scheduler chose no cards for it.
  std::vector<HeldCard> cards;
  devices::DevicesByResource tokens;
  std::map<std::string, size_t> served;  // By resource: its containers up to here have their devices.

  [[nodiscard]] bool holds() const { return !ended && !refused && !cards.empty(); }
};

class DeviceLedger {
 public:
  // Takes the pod, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* pod);
  // After a start: takes the foreign pods that were last reported, and works out the others from the kubelet's tokens.
  void Recover(const std::vector<PodOnCards>& foreign_pods, const devices::PodDevices& devices,
               const devices::DeviceManager& device_manager);

  // Null unless the node has the pod.
  LedgerPod* Find(const std::string& id);
  [[nodiscard]] const std::map<std::string, LedgerPod>& all() const { return pods_; }
  // By uid, with the arrivals that were last accepted.
  [[nodiscard]] std::vector<devices::GpuHolder> GpuHolders() const;
  [[nodiscard]] std::string HolderOf(pid_t pid) const;

  // Accepts the arrivals whose cards are free, in the order of their tickets. Returns why not, for each of the others.
  // Those that were `promised` may be bound at any moment, and keep their cards whatever has changed.
  StringMap Expect(const Arrivals& arrivals, const std::set<std::string>& promised, const Node& node);
  // A kubelet that was killed may ask again for what it was given.
  void ForgetServed();
  // The pod of NVIDIA's device plugin on this node, or "".
  [[nodiscard]] std::string FindRival() const;
  // Gives a foreign pod free cards; or makes sure that those of one of berth's pods are no other's.
  Status Assign(LedgerPod& pod, const Node& node);

  // What to tell the kubelet, by resource.
  [[nodiscard]] std::map<std::string, std::vector<devices::PluginDevice>> DeviceLists(const Node& node) const;

 private:
  std::map<std::string, LedgerPod> pods_;
  std::vector<devices::GpuHolder> expected_;
};

// The tokens that stand for this holding: one for each replica.
Strings TokensOf(const Node& node, const HeldCard& held);

}  // namespace berth::agent
