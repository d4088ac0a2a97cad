// The engine decides which waiting workloads start, and where. It is told of each change to nodes, queues and pods,
// and keeps its state between decisions. It has no I/O, clock or thread, and the same calls give the same plans.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/adoption.h"
#include "engine/placement/fleet.h"
#include "engine/quota/ledger.h"
#include "engine/quota/routing.h"
#include "engine/waiting_room.h"

namespace berth {

struct Plan {
  std::vector<std::pair<std::string, Allocation>> starts;  // By pod.
  std::map<std::string, Wait> waits;                       // By pod.
};

class Engine {
 public:
  // Whether a plan lists every wait, each with the reason at that workload's own turn.
  enum class Waits : std::uint8_t { kLeaveOut, kList };

  void SetPolicy(Policy policy);
  // Pods on a node stay through both, and keep their quota until they are released.
  void SetNode(Node node);
  void RemoveNode(const std::string& name);

  // Replaces a waiting workload of the same id.
  void Submit(Workload workload) { waiting_.Add(std::move(workload)); }
  void Withdraw(const std::string& workload) { waiting_.Remove(workload); }

  // Count a pod that is running already, whether or not it fits.
  void Adopt(const std::string& pod, Allocation allocation);
  void Adopt(const FoundPod& pod) { Adopt(pod.id, InferAllocation(pod, fleet_, policy_)); }
  void Release(const std::string& pod);

  // Starts all that can start. Those workloads wait no more, and their pods hold their allocations until released.
  Plan Decide(Waits waits = Waits::kLeaveOut);
  // Why the workload does not start as things stand. Nothing if it is not waiting, or would start.
  std::optional<Wait> Explain(const std::string& workload);

  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] const Fleet& fleet() const { return fleet_; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  [[nodiscard]] const std::map<std::string, Allocation>& allocations() const { return allocations_; }
  // The number of waiting workloads by ClusterQueue, under "" for those that have none.
  [[nodiscard]] std::map<std::string, std::int64_t> CountWaiting() const;
  [[nodiscard]] bool WaitsForGpus() const;
  // The ClusterQueue of a waiting workload, or null.
  [[nodiscard]] const ClusterQueue* QueueOf(const std::string& workload) const;

 private:
  using Place = WaitingRoom::Place;

  [[nodiscard]] Route RouteOf(const Request& request) const;
  bool TryToStart(const Place& place, const ClusterQueue* queue, Plan& plan);
  // `ahead` is the title of the workload that heads a StrictFIFO queue, if it is not this one.
  std::optional<Wait> WhyWaiting(const Place& place, const Route& route, const std::string* ahead);
  void Record(const std::string& pod, Allocation allocation);
  void NoteOpening() { opened_at_ = ++changes_; }

  Policy policy_;
  Fleet fleet_;
  Fleet vacant_;
  Ledger ledger_;
  WaitingRoom waiting_;
  std::map<std::string, Allocation> allocations_;
  std::map<std::string, std::set<std::string>> pods_by_node_;

  std::int64_t changes_ = 0;
  std::int64_t opened_at_ = 0;  // The last change after which a refused workload might fit.
};

}  // namespace berth
