// The waiting workloads, in equivalence classes. All workloads of an equivalence class ask the same of the same queue,
// so when its first does not fit, none does: a thousand copies of a job cost a decision no more than one. Equivalence
// classes that take turns by priority and arrival form a sub-queue. A ClusterQueue has one sub-queue, or one for each
// LocalQueue if it goes by past use, and the workloads without a queue have one. Where users take turns, each of
// those is split by user.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/admission/flavor_candidates.h"
#include "engine/quota/routing.h"
#include "engine/quota/usage_limits.h"

namespace berth::engine {

struct EquivalenceClass;

struct PendingWorkload {
  Workload about;  // Without pod sets.
  Strings pods;    // In the order of its equivalence class's pod sets.
  EquivalenceClass* eq_class = nullptr;
  bool aside = false;                  // Taken out of the queue order, while the workload has a nomination.
  std::optional<Time> kill_at;         // When the borrowers and guests that are still in its way are killed.
  Time ready_since = about.since;      // Since when nothing of its own has kept it from starting.
  std::optional<Time> reserved_since;  // When it first had nodes reserved.
};

// Higher priority first, then earlier arrival, then the shorter id, so that train-2 goes before train-10.
struct QueueKey {
  explicit QueueKey(const PendingWorkload& of)
      : negated_priority(-of.about.priority), arrival(of.about.arrival), id(&of.about.id) {}

  bool operator<(const QueueKey& other) const {
    if (negated_priority != other.negated_priority) return negated_priority < other.negated_priority;
    if (arrival != other.arrival) return arrival < other.arrival;
    return id->size() != other.id->size() ? id->size() < other.id->size() : *id < *other.id;
  }

  std::int64_t negated_priority;
  std::int64_t arrival;
  const std::string* id;
};

struct Request {
  std::uint64_t hash = 0;  // Hash of most other fields, so that requests compare quickly.
  std::string ns;
  std::string queue;
  std::string user;
  std::string similarity_key;
  std::int64_t priority = 0;
  std::int64_t preemptor_priority = 0;
  bool may_preempt = true;
  bool limited = false;
  bool is_service = false;
  std::optional<std::pair<Reason, std::string>> blocked;
  std::vector<PodSetRequest> pod_set_requests;  // The hardest to place first.
  auto operator<=>(const Request&) const = default;

  [[nodiscard]] bool WantsGpus() const;
  [[nodiscard]] bool SeeksPods() const;
};

// A share by memory counts as a whole card.
std::int64_t CountMilliGpus(const Request& request);

// A submitted workload, split into its queue entry and the request that determines its equivalence class.
struct NewWorkload {
  PendingWorkload pending;
  Request request;
};

struct SubQueue {
  using EquivalenceClasses = std::map<QueueKey, EquivalenceClass*>;  // Keyed by each class's first workload.

  int number = 0;
  MemberId queue = kNone;
  std::string ns;  // `ns` and `local_queue` are set only if the ClusterQueue orders by past use.
  std::string local_queue;
  std::string user;  // Set only where users take turns.
  bool of_guests = false;
  EquivalenceClasses eq_classes;
  std::int64_t without_cards = 0;           // How many of those have a first pod set that asks for no card.
  std::int64_t highest_rank = -kSaturated;  // At least the preemptor_rank() of each.
};

// The last search found victims that are not worth their loss yet; see preemption/loss.h.
struct Postponement {
  Time until;
  Time pause_ends;
  std::int64_t changes = 0;
  int borrow_levels = 0;
};

// What requests of one RequestFamily differ in: CPU, memory, and the share of a card in bytes and in thousandths.
using RequestSize = std::array<std::int64_t, 4>;

// The equivalence classes that differ only in size and in which jobs they are like. See refusals.h.
struct RequestFamily {
  struct Refusal {
    RequestSize size{};
    int reservations_passed = 0;
    const EquivalenceClass* of = nullptr;
  };
  std::pair<std::int64_t, std::int64_t> refused_in{-1, -1};  // The pass, and ClusterState::changes.
  std::vector<Refusal> refusals;
};

struct EquivalenceClass {
  // Results are cached with the value of ClusterState::changes at that time.
  std::int64_t refused_at = -1;
  std::uint64_t similarity = 0;       // A hash of the similarity key.
  std::uint64_t quota_judged_at = 0;  // The checksum of ClusterState::settled for which `within_quota` holds.
  bool within_quota = false;
  std::shared_ptr<RequestFamily> family;  // See PendingQueue::FamilyOf().
  RequestSize size{};
  std::optional<FlavorCandidates> candidates;  // See PendingQueue::CandidatesOf().
  const Request* request = nullptr;
  std::map<QueueKey, PendingWorkload*> pending_workloads;
  std::map<std::pair<Duration, QueueKey>, PendingWorkload*> by_limit;  // Workloads with time limits, shortest first.
  std::int64_t members = 0;                                            // Number of workloads, including nominated ones.
  Route route;
  SubQueue* sub_queue = nullptr;  // Null while the route is blocked.

  std::optional<Time> next_search;  // When to search for victims again, after a long failed search.
  std::int64_t searched_in_vain = 0;
  bool met_budget = false;  // Whether the last search skipped a victim because of a PodDisruptionBudget.
  bool met_borrowers_budget =
      false;  // Whether such a victim was a borrower or a guest, whose budget holds only for a time.
  std::optional<Time> owed_since;  // When the time for taking its place back began; see preemption/reclaim_deadline.h.
  bool overrides_budgets = false;  // Set during a search that passes over those budgets.
  std::optional<Time> min_run_time_ends;  // When a victim that the last search had to spare may be evicted.
  std::optional<Postponement> postponement;
  Time next_move_search;
  Time next_reservation;
  std::int64_t diagnosed_at = -1;
  std::optional<Wait> diagnosis;
  std::int64_t judged_at = -1;  // ClusterState::rebuilt_at when `never_fits` was computed.
  std::optional<Wait> never_fits;
  std::optional<FlavorCandidates> candidates_of_arrivals;
  // Scale-up backoffs by NodeGroupOffer::revision: until when this class orders no nodes of that group, and why.
  std::map<std::uint64_t, std::pair<Time, std::string>> backoffs;

  [[nodiscard]] PendingWorkload& first() const { return *pending_workloads.begin()->second; }
  [[nodiscard]] std::int64_t preemptor_rank() const { return RankByClass(request->preemptor_priority, route.is_guest); }
  [[nodiscard]] Consumer consumer() const {
    return ConsumerOf({.ns = request->ns, .queue = request->queue, .user = request->user},
                      route.queue != nullptr ? route.queue->name : "");
  }
};

class PendingQueue {
 public:
  // The arguments must outlive the queue. Call Reroute() when `policy` and `tree` have changed, or which budgets
  // are spent.
  PendingQueue(const Policy& policy, const QuotaTree& tree, const UsageLimits& limits, Placer& placer, bool by_user)
      : policy_(policy), tree_(tree), limits_(limits), placer_(placer), by_user_(by_user) {}

  static NewWorkload Split(Workload&& workload);
  // Requires that no workload with the same id is pending.
  PendingWorkload& Add(NewWorkload&& new_workload);
  // Removes the workload and returns it, without its equivalence class. In its sub-queue, only the iterator to that
  // class is invalidated.
  PendingWorkload Remove(PendingWorkload& pending);
  void SetAside(PendingWorkload& pending, bool aside);
  // Routes every equivalence class to its queue again. Requires that no workload is set aside for a nomination.
  void Reroute();

  [[nodiscard]] PendingWorkload* Find(const std::string& id) { return pending_workloads_.Find(id); }
  [[nodiscard]] const PendingWorkload* Find(const std::string& id) const { return pending_workloads_.Find(id); }
  // The flavors that the class may use. The class must have a sub-queue. The result is valid until Reroute().
  const FlavorCandidates& CandidatesOf(EquivalenceClass& eq_class) {
    return eq_class.candidates ? *eq_class.candidates : MakeCandidatesFor(eq_class);
  }
  // Null for a request of several pod sets. Also sets the class's `size` and `similarity`.
  RequestFamily* FamilyOf(EquivalenceClass& eq_class) {
    return eq_class.family ? eq_class.family.get() : FindFamily(eq_class);
  }

  // The sub-queues that have pending workloads.
  [[nodiscard]] const std::map<int, SubQueue*>& sub_queues() const { return busy_sub_queues_; }
  // All equivalence classes, including empty ones.
  [[nodiscard]] const std::map<Request, EquivalenceClass>& eq_classes() const { return eq_classes_; }
  // The pending workloads without a nomination, in queue order.
  [[nodiscard]] std::vector<PendingWorkload*> InOrder() const;
  // See Policy::HasGpuQuota().
  [[nodiscard]] bool has_gpu_quota() const { return has_gpu_quota_; }
  [[nodiscard]] bool WantsGpus() const { return wanting_gpus_ > 0; }
  [[nodiscard]] bool SeeksPods() const { return seeking_pods_ > 0; }

 private:
  RequestFamily* FindFamily(EquivalenceClass& eq_class);
  void FindRouteOf(EquivalenceClass& eq_class) const;
  void FindSubQueue(EquivalenceClass& eq_class);
  const FlavorCandidates& MakeCandidatesFor(EquivalenceClass& eq_class);
  void Enter(PendingWorkload& pending);
  void Exit(const PendingWorkload& pending);
  void ListEqClass(EquivalenceClass& eq_class);
  void UnlistEqClass(const EquivalenceClass& eq_class);

  const Policy& policy_;
  const QuotaTree& tree_;
  const UsageLimits& limits_;
  Placer& placer_;
  bool by_user_;
  bool has_gpu_quota_ = false;
  Lookup<std::string, PendingWorkload> pending_workloads_;
  // An empty equivalence class is kept for a while, with its candidate list, since the same request is likely to come
  // again.
  std::map<Request, EquivalenceClass> eq_classes_;
  size_t eq_classes_kept_ = 0;
  std::map<Request, std::shared_ptr<RequestFamily>> families_;
  size_t families_kept_ = 0;
  std::map<std::tuple<MemberId, std::string, std::string, std::string, bool>, SubQueue> sub_queues_;
  std::map<int, SubQueue*> busy_sub_queues_;
  std::int64_t wanting_gpus_ = 0;
  std::int64_t seeking_pods_ = 0;
};

// The workload as it was submitted.
Workload Reassemble(const PendingWorkload& pending);

}  // namespace berth::engine
