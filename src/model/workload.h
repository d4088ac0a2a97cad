// What is asked of the engine, and what it answers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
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
  Selector fields;  // Over the one field "metadata.name".
  auto operator<=>(const NodeTerm&) const = default;
};

bool MatchesTerm(const NodeTerm& term, const Node& node);
bool MatchesAny(const std::vector<NodeTerm>& terms, const Node& node);

struct PreferredTerm {
  int weight = 0;
  NodeTerm term;
  auto operator<=>(const PreferredTerm&) const = default;
};

// Where a claim's volume is, or could be made.
struct VolumeRule {
  std::string claim;
  std::vector<NodeTerm> terms;  // One must match.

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
  auto operator<=>(const NodeRules&) const = default;
};

// How much of each card a pod takes. At most one member is set; with neither, it takes whole cards.
struct Share {
  Bytes memory;
  MilliGpu fraction;
  auto operator<=>(const Share&) const = default;

  [[nodiscard]] bool whole() const { return memory.value == 0 && fraction.value == 0; }
  // Cards are booked in bytes, so that shares of both kinds add up exactly.
  [[nodiscard]] Bytes BytesOf(Bytes card) const;
  // What quota is charged for this share of that card.
  [[nodiscard]] NanoGpu ChargeOn(Bytes card) const;
};

// Never 0.
inline std::uint32_t UserKey(std::string_view user) { return static_cast<std::uint32_t>(StableHash(user) >> 16) | 1; }

// What one pod needs.
struct Demand {
  Resources resources;  // Without nvidia.com/gpu, and without zeros.
  std::int64_t cards = 0;
  Share share;
  Link link = Link::kSystem;  // Its cards must be joined at least this well.
  Isolation isolation = Isolation::kPlain;
  std::uint32_t user = 0;  // Stands for whom it runs as, since a card has one MPS user at a time. See UserKey().
  // Stands for its workload, if a card has failed under that. Two such share no card, or the next fault would be laid
  // to both.
  std::uint32_t suspect = 0;
  NodeRules rules;
  SharedPodConstraints constraints;
  std::optional<TopologyRequest> fabric;
  bool networked = false;  // It is better off with the cards next to the RDMA adapters.

  auto operator<=>(const Demand&) const = default;

  // Whether what quota is charged depends on the card, or the instance, that it gets.
  [[nodiscard]] bool priced_by_card() const { return share.memory.value > 0 || wants_instance(); }
  [[nodiscard]] bool wants_instance() const { return isolation == Isolation::kMig && !share.whole(); }
  [[nodiscard]] bool WantsParts() const;
  [[nodiscard]] bool WantsGpus() const {
    return cards > 0 || std::ranges::any_of(resources, IsGpuResource, &Resources::value_type::first);
  }
};

// In the order in which they apply.
enum class Reason : std::uint8_t {
  kInvalid,
  kHeld,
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

// The reasons of an eviction from a card that has failed, from a node that is to go, and from one that has died.
inline constexpr const char* kGpuFault = "GpuFault";
inline constexpr const char* kNodeDrain = "NodeDrain";
inline constexpr const char* kNodeLost = "NodeLost";

struct Wait {
  Reason reason = Reason::kInvalid;
  std::string message;
  bool operator==(const Wait&) const = default;
};

struct PodSet {
  Demand demand;
  Strings pods;  // Names that are unique among all pods, by rank.
};

// Pods that start together or not at all: one pod, or a gang.
struct Workload {
  std::string id;
  std::string title;  // For messages: "job/train".
  // Workloads with the same one, if it is not empty, start one by one but can only be evicted together.
  std::string eviction_group;
  std::string ns;
  std::string queue;  // A LocalQueue; empty for the namespace's `default`, if it has one.
  std::int64_t priority = 0;
  // From its PriorityClass alone. It decides preemption where one side has no queue.
  std::int64_t pod_priority = 0;
  std::int64_t arrival = 0;
  Time since;                  // When it began to wait.
  Duration limit{};            // The longest that it may run; zero for no limit.
  std::string similarity_key;  // Workloads with the same, if not empty, are expected to run about as long.
  bool is_service = false;     // A service, which never ends by itself.
  bool may_preempt = true;     // preemptionPolicy
  bool foreign = false;        // What becomes of it when its node goes is for others to decide.
  // It has had others evicted for it, perhaps before this engine was started, and so goes first.
  bool nominated = false;
  std::vector<PodSet> pod_sets;
  // Set when it cannot start whatever is free.
  std::optional<Wait> blocked;
};

struct HeldCard {
  int index = 0;
  std::string uuid;
  Bytes share;  // Zero for the whole card.
  Portion portion;
  std::uint32_t user = 0;     // Only under MPS.
  std::uint32_t suspect = 0;  // See Demand::suspect. Not for a whole card.
  [[nodiscard]] std::string_view asked_as() const {
    return portion.resource.empty() ? kGpu : std::string_view(portion.resource);
  }
  // Whether nothing but berth's watching keeps it within its share.
  [[nodiscard]] bool is_on_trust() const { return share.value > 0 && !portion.is_part() && !portion.mps; }
  bool operator==(const HeldCard&) const = default;
};

// One replica of this part of that card.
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
  Resources resources;  // With GPUs only on a node whose cards berth does not know.
  std::vector<HeldCard> cards;
  std::string queue;  // A ClusterQueue, or empty.
  std::vector<Charge> charges;
  bool operator==(const Allocation&) const = default;

  [[nodiscard]] std::vector<int> CardIndexes() const;
};

// A pod that is running already.
struct FoundPod {
  std::string id;
  Workload of;                // Without pod sets.
  Time started = kFarFuture;  // Taken as now, if it is later.
  bool leaving = false;
  bool outside_queues = false;  // No queue is charged for it, not even its namespace's default.
  SharedPodConstraints constraints;
  std::optional<Allocation> allocation;
  // Without an allocation, what it holds is inferred from these.
  std::optional<Demand> demand;
  std::string node;
  std::vector<int> cards;      // Empty where nothing says which it holds.
  std::vector<HeldCard> held;  // In place of `cards`, where its agent or its allocation says exactly.
};

// A pod that has ended.
struct PastPod {
  Workload of;  // Without pod sets.
  Time started;
  Time ended;
  std::int64_t milli_gpus = 0;
  std::int64_t milli_cpus = 0;
  bool ended_on_its_own = false;
};

}  // namespace berth::inline model
