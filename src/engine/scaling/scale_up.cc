#include "engine/scaling/scale_up.h"

#include <algorithm>

#include "engine/admission/admission.h"
#include "engine/explanation/node_verdicts.h"
#include "engine/queueing/reservations.h"
#include "engine/scaling/purchase_plan.h"
#include "engine/scaling/scale_up_simulation.h"

namespace berth::engine {
namespace {

using enum SimulatedPlacement::Where;

constexpr Duration kBackoffFor = std::chrono::hours(1);

struct Quote {
  size_t offer = 0;
  size_t zone = 0;
  std::int64_t count = 0;
  std::vector<SimulatedPlacement> simulated_placements;
};

class ScaleUpPlanner {
 public:
  ScaleUpPlanner(ClusterState& cluster, PendingWorkload& pending)
      : cluster_(cluster), scale_up_(cluster.scale_up), pending_(pending), eq_class_(*pending.eq_class) {
    ApplyHolds(cluster, pending, quota_views_);
  }

  std::optional<Quote> Find() {
    // No new node is needed if the workload fits once terminating pods are gone.
    if (Trial trial(cluster_.placer, quota_views_); Admit(trial, cluster_.waiting.CandidatesOf(eq_class_)))
      return std::nullopt;
    if (auto planned = FollowPlan()) return planned;
    if (auto spare = IsIndependentPod(pending_) ? FindSpareBootingNodes() : std::nullopt) return spare;
    std::optional<Quote> best;
    for (size_t offer = 0; offer < scale_up_.offers().size(); ++offer) {
      for (size_t zone = 0; zone < scale_up_.offers()[offer].zones.size(); ++zone) {
        auto quote = ScaleUpOption(offer, zone);
        if (quote && (!best || Rank(*quote) < Rank(*best))) best = std::move(quote);
      }
    }
    return best;
  }

  // As Find(), but a single pod that needs a new node first has one planned together with the other waiting pods.
  std::optional<Quote> FindForAll() {
    auto quote = Find();
    if (!quote || quote->count == 0 || !IsIndependentPod(pending_) ||
        scale_up_.PlannedFor(pending_.about.id) != nullptr)
      return quote;
    PlanPurchases(cluster_, pending_, quota_views_);
    auto planned = FollowPlan();
    return planned ? planned : quote;
  }

  // Why node groups cannot scale up. With `passed_over`, reports only failures, and not size or spending limits.
  std::string DescribeObstacles(bool passed_over) {
    constexpr size_t kMaxShown = 3;
    Strings sentences;
    bool any_fits = passed_over || pending_.pods.size() == 1;
    for (const NodeGroupOffer& offer : scale_up_.offers()) {
      for (const ZoneOffering& zone : offer.zones) {
        const std::string* backoff = FindBackoff(cluster_, eq_class_, offer);
        std::string why = backoff != nullptr ? *backoff : zone.obstacle;
        if ((passed_over && why.empty()) || sentences.size() == kMaxShown) continue;
        const auto count =
            ScaleUpSimulation(cluster_, pending_, quota_views_, zone).FindFewest(std::ssize(pending_.pods));
        any_fits |= count.has_value();
        if (count.value_or(0) == 0) continue;
        if (backoff == nullptr && *count <= zone.spares) why.clear();
        if (why.empty() && *count > scale_up_.CountAffordable(offer)) why = scale_up_.DescribeLimit(offer, *count);
        if (why.empty() && *count > CountUnreserved(offer)) why = "is reserved for a job that has waited longer";
        const std::string sentence = fmt::format("; node group {} {}", Quoted(offer.group), why);
        if (!why.empty() && !Contains(sentences, sentence)) sentences.push_back(sentence);
      }
    }
    return any_fits ? Join(sentences, "") : "; no single node group can add all the nodes that it needs";
  }

 private:
  [[nodiscard]] std::tuple<size_t, Total, bool, std::int64_t> Rank(const Quote& quote) const {
    const size_t flavor = std::ranges::max(quote.simulated_placements, {}, &SimulatedPlacement::flavor).flavor;
    const NodeGroupOffer& offer = scale_up_.offers()[quote.offer];
    return {quote.count > 0 ? flavor : 0, Total{offer.price.value_or(Money{}).value} * quote.count,
            quote.count > 0 && !offer.preemptible, quote.count};
  }

  // How many nodes the group's size and the spending cap allow, after the reservations that block this workload.
  [[nodiscard]] std::int64_t CountUnreserved(const NodeGroupOffer& offer) const {
    std::int64_t room = offer.room;
    Money spoken_for;
    for (const Reservation& reservation : cluster_.holds.reservations) {
      const auto& [theirs, count] = reservation.growth;
      if (!reservation.booked || theirs == nullptr) continue;
      room -= theirs == &offer ? count : 0;
      spoken_for.value += theirs->price.value_or(Money{}).value * count;
    }
    return std::clamp<std::int64_t>(room, 0, scale_up_.CountAffordable(offer, spoken_for));
  }

  // Orders the workload's planned node, or takes its place on that node if another has ordered it.
  std::optional<Quote> FollowPlan() {
    const PlannedNode* planned = scale_up_.PlannedFor(pending_.about.id);
    if (planned == nullptr || !IsIndependentPod(pending_)) return std::nullopt;
    if (!planned->ordered_for.empty()) {
      const auto node = std::ranges::find(scale_up_.coming(), planned->ordered_for, &ComingNode::workload);
      if (node == scale_up_.coming().end()) return std::nullopt;
      return FindSpareBootingNodes(static_cast<NodeId>(node - scale_up_.coming().begin()));
    }
    const auto offer = std::ranges::find(scale_up_.offers(), planned->group, &NodeGroupOffer::group);
    for (size_t zone = 0; offer != scale_up_.offers().end() && zone < offer->zones.size(); ++zone) {
      if (auto quote = ScaleUpOption(offer - scale_up_.offers().begin(), zone)) return quote;
    }
    return std::nullopt;
  }

  // Places a single pod on a node that is already ordered, or on that `node`, if there is room.
  std::optional<Quote> FindSpareBootingNodes(NodeId node = kNoNode) {
    Placer& arrivals = scale_up_.arrivals();
    if (scale_up_.coming().empty()) return std::nullopt;
    const FlavorCandidates& candidates = CandidatesOfArrivals(cluster_, eq_class_);
    Trial trial(arrivals, quota_views_);
    if (node == kNoNode ? !Admit(trial, candidates) : !AdmitWithinQuotaOn(trial, candidates.pod_sets.front(), node))
      return std::nullopt;
    const Placement placement = trial.Finish().front();
    return Quote{
        .simulated_placements = {SimulatedPlacementOf(placement, arrivals.fleet, kComing, placement.assignment.node)}};
  }

  std::optional<Quote> ScaleUpOption(size_t offer_place, size_t zone_place) {
    const NodeGroupOffer& offer = scale_up_.offers()[offer_place];
    const ZoneOffering& zone = offer.zones[zone_place];
    const std::int64_t most =
        FindBackoff(cluster_, eq_class_, offer) == nullptr
            ? std::min({scale_up_.CountOnSale(offer, zone), CountUnreserved(offer), std::ssize(pending_.pods)})
            : 0;
    if (most == 0 && (IsIndependentPod(pending_) || scale_up_.coming().empty())) return std::nullopt;
    const ScaleUpSimulation simulation(cluster_, pending_, quota_views_, zone);
    const auto count = most > 0 || simulation.has_arrivals() ? simulation.FindFewest(most) : std::nullopt;
    if (!count || (*count > 0 && IsBackedOff(offer))) return std::nullopt;
    Quote quote{offer_place, zone_place, *count, simulation.Try(*count)};
    const bool awaits_none = std::ranges::count(quote.simulated_placements, kPresent, &SimulatedPlacement::where) ==
                             std::ssize(quote.simulated_placements);
    return awaits_none || (quote.count > 0 && RejectsOwnOrder(quote, zone)) ? std::nullopt
                                                                            : std::optional(std::move(quote));
  }

  // Whether the plan leaves an identical node, already ordered for this workload, unused. Another would be unused too.
  [[nodiscard]] bool RejectsOwnOrder(const Quote& quote, const ZoneOffering& zone) const {
    for (NodeId id = 0; id < std::ssize(scale_up_.coming()); ++id) {
      const ComingNode& order = scale_up_.coming()[id];
      if (order.node != zone.node || order.workload != pending_.about.id) continue;
      const NodeState& state = scale_up_.arrivals().fleet.at(id);
      const bool is_taken = std::ranges::any_of(state.cards, &CardState::holders) || state.devices.on_gpus > 0 ||
                            state.Free(kPodsId) < AmountOf(state.node->allocatable, kPods);
      const auto uses_it = [&](const SimulatedPlacement& each) { return each.where == kComing && each.node == id; };
      if (!is_taken && std::ranges::none_of(quote.simulated_placements, uses_it)) return true;
    }
    return false;
  }

  [[nodiscard]] bool CouldUse(NodeId node) const {
    const bool wants_gpus = eq_class_.request->WantsGpus();
    return std::ranges::any_of(eq_class_.candidates->pod_sets, [&](const PodSetCandidates& pod_set) {
      return std::ranges::any_of(pod_set.flavor_assignments, [&](const FlavorAssignment& flavors) {
        const Demand& demand = flavors.finder.demand();
        return (!wants_gpus || demand.WantsGpus()) && flavors.finder.FitsOn(node);
      });
    });
  }

  // Backs off if the group's idle new nodes do not suit the workload as their template did: more would stay idle too.
  bool IsBackedOff(const NodeGroupOffer& offer) {
    const Fleet& fleet = cluster_.placer.fleet;
    Strings idle = offer.unused;
    std::erase_if(idle, [&](const std::string& name) {
      const auto is_ours = [](const AssignedPod* pod) { return !pod->admitted->about.foreign; };
      return fleet.Find(name) == nullptr || std::ranges::any_of(cluster_.running.On(name), is_ours);
    });
    if (idle.empty()) return false;
    cluster_.LiftHolds();
    const bool none_does =
        std::ranges::none_of(idle, [&](const std::string& name) { return CouldUse(fleet.IdOfNode(name)); });
    if (none_does) {
      eq_class_.backoffs[offer.revision] = {
          cluster_.now + kBackoffFor,
          fmt::format("is not scaled up further, since its new node {} was ruled out by {}; correct its template",
                      idle.front(), JudgeNodes(cluster_, pending_)[idle.front()])};
    }
    ApplyHolds(cluster_, pending_, quota_views_);
    return none_does;
  }

  ClusterState& cluster_;
  ScaleUpState& scale_up_;
  PendingWorkload& pending_;
  EquivalenceClass& eq_class_;
  QuotaViews quota_views_;
};

std::vector<NodeId> Buy(ClusterState& cluster, const Quote& quote, const Workload& about, Plan& plan) {
  if (quote.count == 0) return {};
  const NodeGroupOffer& offer = cluster.scale_up.offers()[quote.offer];
  const ZoneOffering& zone = offer.zones[quote.zone];
  plan.purchases.push_back({offer.group, zone.domain, quote.count, about.id, about.title});
  return cluster.scale_up.Buy({quote.offer, zone.domain, zone.node, about.id, cluster.now}, quote.count);
}

}  // namespace

bool MayProvision(ClusterState& cluster, EquivalenceClass& eq_class) {
  return cluster.scale_up.IsOpen() && !eq_class.route.is_guest &&
         std::ranges::all_of(cluster.waiting.CandidatesOf(eq_class).pod_sets, [&](const PodSetCandidates& pod_set) {
           return std::ranges::any_of(pod_set.flavor_assignments, [&](const FlavorAssignment& flavors) {
             return cluster.settled.HasRoom(flavors.debits, pod_set.count);
           });
         });
}

bool Provision(ClusterState& cluster, PendingWorkload& pending, Plan& plan) {
  if (!MayProvision(cluster, *pending.eq_class)) return false;
  ScaleUpPlanner planner(cluster, pending);
  auto quote = planner.FindForAll();
  if (!quote) return false;
  if (PlannedNode* planned = cluster.scale_up.PlannedFor(pending.about.id);
      planned != nullptr && planned->ordered_for.empty() && quote->count > 0)
    planned->ordered_for = pending.about.id;
  const std::vector<NodeId> bought = Buy(cluster, *quote, pending.about, plan);
  Placer& arrivals = cluster.scale_up.arrivals();
  Nomination nomination{.pending = &pending, .tried_at = cluster.changes};
  for (SimulatedPlacement& simulated_placement : quote->simulated_placements) {
    nomination.placements.push_back(PlacementOf(cluster.placer.fleet, simulated_placement));
    if (simulated_placement.where == kPresent) continue;
    simulated_placement.allocation.node =
        arrivals.fleet
            .at(simulated_placement.where == kNew ? bought[simulated_placement.node] : simulated_placement.node)
            .node->name;
    nomination.arrivals.push_back(arrivals.fleet.FootprintOf(simulated_placement.allocation));
    nomination.arrivals.back().pod_class = arrivals.affinity_index.PodClassOf(simulated_placement.constraints);
  }
  cluster.AddNomination(std::move(nomination));
  return true;
}

void TopUpGroups(ClusterState& cluster, Plan& plan) {
  const std::vector<NodeGroupOffer>& offers = cluster.scale_up.offers();
  for (size_t place = 0; place < offers.size(); ++place) {
    const NodeGroupOffer& offer = offers[place];
    const auto open = std::ranges::find_if(offer.zones, &std::string::empty, &ZoneOffering::obstacle);
    if (open == offer.zones.end()) continue;
    const size_t zone = offer.zones[offer.home].obstacle.empty() ? offer.home : open - offer.zones.begin();
    // Order the nodes one at a time, since each is useful without the others.
    while (offer.lacking > 0 && cluster.scale_up.CountAffordable(offer) > 0) Buy(cluster, {place, zone, 1}, {}, plan);
  }
}

std::vector<std::pair<std::string, NodeId>> TakeArrivals(ClusterState& cluster) {
  auto awaited = std::exchange(cluster.scale_up.awaited_machines(), {});
  if (awaited.empty()) return {};
  std::set<std::string_view> booting;
  for (const ComingNode& node : cluster.scale_up.coming()) booting.insert(node.machine);
  std::erase_if(awaited, [&](const auto& entry) { return booting.contains(entry.second); });
  if (awaited.empty()) return {};
  std::map<std::string_view, NodeId> nodes;
  for (const NodeState* state : cluster.placer.fleet.nodes()) {
    if (const auto label = state->node->labels.find(kMachineLabel); label != state->node->labels.end())
      nodes[label->second] = cluster.placer.fleet.IdOfNode(state->node->name);
  }
  std::vector<std::pair<std::string, NodeId>> arrivals;
  for (const auto& [workload, machine] : awaited) {
    if (nodes.contains(machine)) arrivals.emplace_back(workload, nodes.at(machine));
  }
  return arrivals;
}

void ReviewBootingMachines(ClusterState& cluster, Plan& plan) {
  const std::vector<ComingNode>& coming = cluster.scale_up.coming();
  if (coming.empty()) return;
  std::set<NodeId> held;
  for (const Nomination& nomination : cluster.holds.nominations) {
    for (const Footprint& arrival : nomination.arrivals) held.insert(arrival.node);
    if (nomination.awaits_nodes() && IsIndependentPod(*nomination.pending))
      cluster.scale_up.awaited_machines()[nomination.pending->about.id] =
          coming[nomination.arrivals.front().node].machine;
  }
  for (NodeId id = 0; id < std::ssize(coming); ++id) {
    // A workload that runs keeps its machines, since it may be on their nodes before the cloud has named them.
    const std::string& workload = coming[id].workload;
    if (!workload.empty() && !held.contains(id) && cluster.waiting.Find(workload) == nullptr &&
        !cluster.running.HasPodsOf(workload))
      plan.abandoned.push_back(coming[id].machine);
  }
}

std::string DescribeObstacles(ClusterState& cluster, PendingWorkload& pending) {
  return cluster.scale_up.offers().empty() ? "" : ScaleUpPlanner(cluster, pending).DescribeObstacles(pending.aside);
}

std::optional<Wait> ForeseeProvisioning(ClusterState& cluster, PendingWorkload& pending) {
  const auto quote = MayProvision(cluster, *pending.eq_class) ? ScaleUpPlanner(cluster, pending).Find() : std::nullopt;
  if (!quote) return std::nullopt;
  if (quote->count == 0) return Wait{Reason::kProvisioning, "a node that is on its way has room for it"};
  const NodeGroupOffer& offer = cluster.scale_up.offers()[quote->offer];
  return Wait{Reason::kProvisioning,
              fmt::format("it would bring up {} of group {}{}",
                          Count(quote->count, offer.preemptible ? "preemptible node" : "node"), Quoted(offer.group),
                          offer.boot_time ? ", in about " + FormatDuration(*offer.boot_time) : "")};
}

Wait DescribeProvisioning(const ClusterState& cluster, const Nomination& nomination) {
  std::set<NodeId> nodes;
  std::string trouble;
  for (const Footprint& assignment : nomination.arrivals) {
    nodes.insert(assignment.node);
    if (trouble.empty()) trouble = cluster.scale_up.coming()[assignment.node].trouble;
  }
  const ComingNode& first = cluster.scale_up.coming()[*nodes.begin()];
  const NodeGroupOffer& offer = cluster.scale_up.offers()[first.offer];
  const std::string& domain = first.domain;
  return {Reason::kProvisioning, fmt::format("{} of group {}{} {} on the way for it{}",
                                             Count(std::ssize(nodes), offer.preemptible ? "preemptible node" : "node"),
                                             Quoted(offer.group), domain.empty() ? "" : " in " + domain,
                                             nodes.size() == 1 ? "is" : "are", trouble.empty() ? "" : "; " + trouble)};
}

std::optional<Time> ExpectArrival(const ClusterState& cluster, const Nomination& nomination) {
  Time last = cluster.now;
  for (const Footprint& assignment : nomination.arrivals) {
    const ComingNode& order = cluster.scale_up.coming()[assignment.node];
    const auto boot_time = cluster.scale_up.offers()[order.offer].boot_time;
    if (!boot_time) return std::nullopt;
    last = std::max(last, order.ordered + *boot_time);
  }
  return last;
}

}  // namespace berth::engine
