// The scheduling engine's inputs (workloads and their demands) and outputs (allocations and reasons for waiting).
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/device_claim.h"
#include "model/fabric.h"
#include "model/link.h"
#include "model/node.h"
#include "model/pod_constraints.h"
#include "model/quantity.h"
#include "model/selector.h"

namespace berth::inline model {

// One term of a node affinity. A term without requirements matches no node.
struct NodeTerm {
  Selector labels;
  Selector fields;  // matchFields, whose only field is "metadata.name".
  auto operator<=>(const NodeTerm&) const = default;
};

bool MatchesTerm(const NodeTerm& term, const Node& node);
bool MatchesAny(const std::vector<NodeTerm>& terms, const Node& node);

struct PreferredTerm {
  int weight = 0;
  NodeTerm term;
  auto operator<=>(const PreferredTerm&) const = default;
};

// The nodes on which a PersistentVolumeClaim's volume is accessible, or could be provisioned; or those that reach the
// devices of a ResourceClaim that is allocated.
struct VolumeRule {
  std::string claim;
  std::vector<NodeTerm> terms;  // One must match.
  bool is_of_devices = false;

  auto operator<=>(const VolumeRule&) const = default;
};

// Which nodes a pod may go to, and which it prefers.
struct NodeRules {
  std::string node_name;
  Selector selector;
  std::vector<NodeTerm> affinity;  // One must match, if there are any.
  std::vector<PreferredTerm> preferred;
  std::vector<Toleration> tolerations;
  std::vector<VolumeRule> volumes;
  Strings gpu_models;         // One must match, if there are any, and the earlier is preferred. See model/gpu_names.h.
  Time ends_by = kFarFuture;  // No maintenance may begin before this. See engine/maintenance.h.
  auto operator<=>(const NodeRules&) const = default;
};

// How much of each card a pod takes. At most one member is set; with neither, it takes whole cards.
struct Share {
  Bytes memory;
  MilliGpu fraction;
  auto operator<=>(const Share&) const = default;

  [[nodiscard]] bool whole() const { return memory.value == 0 && fraction.value == 0; }
  // The share's size on a card with this much memory. Accounting is in bytes, so both kinds of share add up exactly.
  [[nodiscard]] Bytes BytesOf(Bytes card) const;
  // What quota is charged for this share of that card.
  [[nodiscard]] NanoGpu ChargeOn(Bytes card) const;
};

// A hash of a user's name, for Demand::user. Never 0.
inline std::uint32_t UserKey(std::string_view user) { return static_cast<std::uint32_t>(StableHash(user) >> 16) | 1; }

// What one pod needs.
struct Demand {
  Resources resources;  // Without nvidia.com/gpu, and without zeros.
  std::int64_t cards = 0;
  Share share;
  Link link = Link::kSystem;  // The worst link allowed between the pod's cards.
  Isolation isolation = Isolation::kPlain;
  std::uint32_t user = 0;  // UserKey() of the user the pod runs as, since a card has one MPS user at a time.
  // Identifies the pod's workload if a card has failed under it, or 0. Two such workloads never share a card, since the
  // next fault would be blamed on both.
  std::uint32_t suspect = 0;
  NodeRules rules;
  SharedPodConstraints constraints;
  std::optional<TopologyRequest> fabric;
  bool networked = false;     // The pod prefers cards that are close to the RDMA adapters.
  Hashed<ClaimNeeds> claims;  // Null for a pod without ResourceClaims.

  auto operator<=>(const Demand&) const = default;

  // Whether the quota charge depends on which card or MIG instance the pod gets.
  [[nodiscard]] bool priced_by_card() const { return share.memory.value > 0 || wants_instance(); }
  [[nodiscard]] bool wants_instance() const { return isolation == Isolation::kMig && !share.whole(); }
  [[nodiscard]] bool WantsParts() const;
  [[nodiscard]] bool WantsGpus() const {
    return cards > 0 || std::ranges::any_of(resources, IsGpuResource, &Resources::value_type::first) ||
           (claims && !claims->gpu_resources.empty());
  }
  // The GPUs that it asks for apart from `cards`, in thousandths. Claims count as the most that they could get.
  [[nodiscard]] std::int64_t CountOtherMilliGpus() const {
    return Saturate(Total{MilliGpusIn(resources)} + (claims ? claims->most_milli_gpus : 0));
  }
};

// Why a workload is pending, in order of precedence.
enum class Reason : std::uint8_t {
  kInvalid,
  kHeld,
  kDependency,
  kBudget,
  kGangIncomplete,
  kPreempting,
  kNeverFits,
  kQuota,
  kProvisioning,
  kTopology,
  kCapacity,
  kOrder
};
std::string_view ReasonName(Reason reason);

// Eviction reasons: the pod's card has failed, its node is being drained or removed, or its node has died.
inline constexpr const char* kGpuFault = "GpuFault";
inline constexpr const char* kNodeDrain = "NodeDrain";
inline constexpr const char* kNodeLost = "NodeLost";
// The eviction reason of a pod for which another place is held.
inline constexpr const char* kMoved = "Moved";

struct Wait {
  Reason reason = Reason::kInvalid;
  std::string message;
  bool operator==(const Wait&) const = default;
};

// The shorter of two time limits, of which zero stands for none.
inline Duration ShorterLimit(Duration a, Duration b) {
  return std::min(a, b) > Duration(0) ? std::min(a, b) : std::max(a, b);
}

// How much of a run is lost if it is stopped now. See Workload::checkpoint_every.
inline Duration UnsavedPartOf(Duration run, std::optional<Duration> checkpoint_every) {
  return !checkpoint_every ? run : *checkpoint_every > Duration(0) ? run % *checkpoint_every : Duration(0);
}

struct PodSet {
  Demand demand;
  Strings pods;  // Pod names in rank order. Each is unique among all pods.
};

// Pods that start together or not at all: one pod, or a gang.
struct Workload {
  std::string id;
  std::string title;  // For messages: "job/train".
  // Workloads with the same non-empty eviction group start one by one, but can only be evicted together.
  std::string eviction_group;
  std::string ns;
  std::string queue;  // A LocalQueue; empty for the namespace's `default`, if it has one.
  std::string user;   // Empty if it is not known.
  std::int64_t priority = 0;
  // The priority from the PriorityClass alone. It decides preemption if either workload has no queue.
  std::int64_t pod_priority = 0;
  // Keeps a workload whose priority is a plain number from preempting more than an ordinary one would.
  std::int64_t preemptor_priority_cap = kSaturated;
  std::int64_t arrival = 0;
  Time since;                // When the workload became pending.
  Duration limit{};          // The maximum run time; zero for no limit.
  Duration imposed_limit{};  // See Allocation::time_limit.
  Duration grace{};          // How long its pods may take to stop.
  // How often it saves its work. Zero if it loses none when it is stopped; nothing if it starts anew.
  std::optional<Duration> checkpoint_every;
  std::string similarity_key;  // Workloads with the same non-empty key are expected to run about as long.
  bool is_service = false;     // The workload never finishes by itself.
  bool may_preempt = true;     // preemptionPolicy
  bool may_move = false;       // berth may stop it and start it elsewhere, to make room.
  bool foreign = false;        // berth does not evict the workload when its node goes; others decide.
  bool unmanaged = false;      // Another scheduler's. Without a queue it is no guest all the same.
  // Pods were preempted for this workload, perhaps before this engine started, so it is scheduled first.
  bool nominated = false;
  std::vector<PodSet> pod_sets;
  // Set if the workload cannot start, no matter how much capacity is free.
  std::optional<Wait> blocked;

  // The workload may preempt those of a lower `pod_priority` than this, if either has no queue.
  [[nodiscard]] std::int64_t preemptor_priority() const { return std::min(pod_priority, preemptor_priority_cap); }
};

struct HeldCard {
  int index = 0;
  std::string uuid;
  Bytes share;  // Zero for the whole card.
  Portion portion;
  std::uint32_t user = 0;     // See Demand::user. Set only under MPS.
  std::uint32_t suspect = 0;  // See Demand::suspect. Not for a whole card.
  [[nodiscard]] std::string_view asked_as() const {
    return portion.resource.empty() ? kGpu : std::string_view(portion.resource);
  }
  // Whether its memory share is enforced only by berth's monitoring, and not by MPS or MIG.
  [[nodiscard]] bool is_on_trust() const { return share.value > 0 && !portion.is_part() && !portion.mps; }
  bool operator==(const HeldCard&) const = default;
};

// The HeldCard for one replica of node.cards[card].parts[part].
HeldCard HoldPart(const Node& node, int card, int part, std::uint32_t user);

struct Charge {
  std::string flavor;
  std::string resource;
  std::int64_t amount = 0;  // In quota units.
  bool operator==(const Charge&) const = default;
};

// What a started pod holds. All use of nodes and of quota is the sum of these.
struct Allocation {
  std::string node;
  Resources resources;  // Includes GPUs only on a node whose individual cards berth does not know.
  std::vector<HeldCard> cards;
  std::string queue;  // A ClusterQueue, or empty.
  std::vector<Charge> charges;
  bool over_budget = false;  // The pod started as a guest, since a budget was spent.
  Duration time_limit{};     // The run time after which a UsageLimit has the pod stopped; zero for none.
  // In the order of ClaimNeeds::claims, and then one for extended resources. `charges` has all of theirs, though a
  // queue pays once for a claim that its pods share.
  std::vector<HeldClaim> claims;
  bool operator==(const Allocation&) const = default;

  [[nodiscard]] std::vector<int> CardIndexes() const;
};

// A pod that is running already.
struct FoundPod {
  std::string id;
  Workload of;                // The pod's workload, without pod sets.
  Time started = kFarFuture;  // A start time in the future is treated as now.
  bool leaving = false;
  std::optional<Time> ends_by;  // When the grace period of a leaving pod ends, if that is known.
  bool outside_queues = false;  // No queue is charged for the pod, not even its namespace's default.
  SharedPodConstraints constraints;
  std::optional<Allocation> allocation;
  // Without `allocation`, what the pod holds is inferred from the fields below.
  std::optional<Demand> demand;
  std::string node;
  std::vector<int> cards;      // The indexes of the pod's cards; empty if unknown.
  std::vector<HeldCard> held;  // Replaces `cards` if the node's agent or the pod's allocation gives the details.
};

// A pod that has ended.
struct PastPod {
  Workload of;  // The pod's workload, without pod sets.
  Time started;
  Time ended;
  std::int64_t milli_gpus = 0;
  std::int64_t milli_cpus = 0;
  bool ended_on_its_own = false;
};

}  // namespace berth::inline model
