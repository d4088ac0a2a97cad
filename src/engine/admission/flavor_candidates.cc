#include "engine/admission/flavor_candidates.h"

#include <algorithm>

#include "engine/placement/node_rules.h"
#include "model/gpu_names.h"

namespace berth::engine {
namespace {

// Bounds the search through the flavors of many resource groups, whose combinations multiply.
constexpr int kMaxFlavorTries = 4096;

bool Uses(const Demand& demand, const std::string& resource) {
  return (resource == kGpu ? demand.cards > 0 : demand.resources.contains(resource)) ||
         (demand.claims && demand.claims->least_charges.contains(resource));
}

bool AreOnePodSetGroup(const Demand& a, const Demand& b) {
  return a.fabric == b.fabric && (a.fabric ? !a.fabric->unconstrained : a.WantsGpus() && b.WantsGpus());
}

// Whether the selector asks for another value of one of these labels.
bool Contradicts(const Selector& selector, const Labels& labels) {
  return std::ranges::any_of(selector, [&](const Requirement& requirement) {
    return labels.contains(requirement.key) && !Matches(requirement, labels);
  });
}

class PodSetCandidatesMaker {
 public:
  PodSetCandidatesMaker(const Policy& policy, const QuotaTree& tree, MemberId queue,
                        const PodSetRequest& pod_set_request, bool in_gang, Placer& placer)
      : policy_(policy),
        tree_(tree),
        queue_(queue),
        placer_(placer),
        demand_(pod_set_request.demand),
        pod_set_{pod_set_request.count} {
    if (!demand_.WantsGpus()) return;
    in_gang |= demand_.fabric && !demand_.fabric->beside.empty();
    demand_.networked |= in_gang;
    if (!in_gang) return;
    if (!demand_.fabric) demand_.fabric.emplace();
    // A gang that says nothing of topology waits for one fabric.
    if (TopologyRequest& request = *demand_.fabric;
        request.level.empty() && !request.unconstrained && placer.fleet.has_several_fabrics()) {
      request.level = kFabricLevel;
      request.required = true;
    }
    if (std::ranges::count(demand_.rules.tolerations, kFabricLabel, &Toleration::key) == 0)
      demand_.rules.selector.push_back({kFabricLabel, Operator::kNotIn, {kSlow}});
  }

  PodSetCandidates Make() && {
    if (queue_ != kNone) {
      const auto& groups = tree_.member(queue_).queue->groups;
      pod_set_.uncovered = FindUncoveredGpu(groups);
      if (!pod_set_.uncovered.empty()) return std::move(pod_set_);
      for (const ResourceGroup& group : groups) {
        if (std::ranges::any_of(group.covered, [&](const auto& resource) { return Uses(demand_, resource); }))
          groups_.push_back(&group);
      }
    }
    ChooseFlavors(true);
    // Keep the flavors that contradict the node selector, so that the pending reason can name the label.
    if (pod_set_.flavor_assignments.empty()) {
      tries_ = 0;
      ChooseFlavors(false);
    }
    if (demand_.rules.gpu_models.size() > 1) PutEarlierModelsFirst();
    return std::move(pod_set_);
  }

 private:
  void PutEarlierModelsFirst() {
    std::multimap<size_t, FlavorAssignment> by_model;
    for (FlavorAssignment& flavors : std::exchange(pod_set_.flavor_assignments, {})) {
      size_t best = demand_.rules.gpu_models.size();
      for (const NodeState* state : placer_.fleet.nodes()) {
        if (Selects(flavors.finder.rules(), *state->node))
          best = std::min(best, FindGpuModelOn(demand_.rules.gpu_models, *state->node));
      }
      by_model.emplace(best, std::move(flavors));
    }
    for (auto& [model, flavors] : by_model) pod_set_.flavor_assignments.push_back(std::move(flavors));
  }

  // Other resources that a queue leaves out are unlimited.
  [[nodiscard]] std::string FindUncoveredGpu(const std::vector<ResourceGroup>& groups) const {
    Strings asked = KeysOf(demand_.resources);
    if (demand_.cards > 0) asked.emplace_back(kGpu);
    const Strings claimed = demand_.claims ? demand_.claims->gpu_resources : Strings{};
    asked.insert(asked.end(), claimed.begin(), claimed.end());
    for (const std::string& resource : asked) {
      const auto covers = [&](const ResourceGroup& group) { return Contains(group.covered, resource); };
      if ((IsGpuResource(resource) || Contains(claimed, resource)) && std::ranges::none_of(groups, covers))
        return resource;
    }
    return "";
  }

  void ChooseFlavors(bool skip_hopeless) {
    if (chosen_.size() == groups_.size()) return AddOption();
    const NodeRules before = demand_.rules;
    for (const FlavorQuota& quota : groups_[chosen_.size()]->flavors) {
      if (++tries_ > kMaxFlavorTries) break;
      const Flavor& flavor = policy_.flavors.at(quota.flavor);
      if (skip_hopeless && Contradicts(before.selector, flavor.node_labels)) continue;
      std::ranges::copy(SelectorOf(flavor.node_labels), std::back_inserter(demand_.rules.selector));
      std::ranges::copy(flavor.tolerations, std::back_inserter(demand_.rules.tolerations));
      if (ToleratesFlavor(flavor, quota.flavor)) {
        chosen_.push_back(&quota.flavor);
        ChooseFlavors(skip_hopeless);
        chosen_.pop_back();
      }
      demand_.rules = before;
    }
  }

  bool ToleratesFlavor(const Flavor& flavor, const std::string& name) {
    const auto taint = std::ranges::find_if(flavor.node_taints, [&](const Taint& each) {
      return each.forbids() && !Tolerates(demand_.rules.tolerations, each);
    });
    if (taint == flavor.node_taints.end()) return true;
    std::string sentence =
        fmt::format("it does not tolerate the taint {} of flavor {}", Describe(*taint), Quoted(name));
    if (!Contains(pod_set_.taints, sentence)) pod_set_.taints.push_back(std::move(sentence));
    return false;
  }

  // Builds the topology constraint, from a flavor's Topology or else from those with the levels that the pods name.
  [[nodiscard]] std::shared_ptr<const TopologyConstraint> AskOfFabric() const {
    if (!demand_.fabric || (demand_.fabric->unconstrained && !demand_.fabric->binds())) return nullptr;
    TopologyConstraint ask{*demand_.fabric};
    std::vector<Strings>& known = ask.levels.known;
    Strings& named = ask.levels.named;
    if (!ask.topology_request.level.empty()) named.push_back(ask.topology_request.level);
    for (const FabricSlice& slice : ask.topology_request.slices) named.push_back(slice.level);
    std::erase(named, kHostnameLabel);
    for (const std::string* flavor : chosen_) {
      const auto topology = policy_.topologies.find(policy_.flavors.at(*flavor).topology);
      if (topology != policy_.topologies.end()) known.push_back(topology->second.levels);
    }
    for (const auto& [name, topology] : policy_.topologies) {
      const Strings& levels = topology.levels;
      if (std::ranges::all_of(
              named, [&](const std::string& level) { return level == kFabricLevel || Contains(levels, level); }))
        known.push_back(levels);
    }
    return std::make_shared<const TopologyConstraint>(std::move(ask));
  }

  void AddOption() {
    FlavorAssignment flavors{.finder = NodeFinder(placer_, demand_), .fabric = AskOfFabric()};
    for (size_t i = 0; i < groups_.size(); ++i) {
      for (const std::string& resource : groups_[i]->covered) {
        if (!Uses(demand_, resource)) continue;
        std::int64_t amount = AmountOf(demand_.resources, resource);
        if (resource == kGpu) {
          flavors.gpu_debit = static_cast<int>(flavors.debits.size());
          amount = flavors.finder.ChargeFor({}, {}).value;
        }
        if (demand_.claims && demand_.claims->least_charges.contains(resource)) {
          flavors.claimed.emplace_back(flavors.debits.size(), resource);
          flavors.queue = QueueKeyOf(tree_.member(queue_).name);
          amount = Saturate(Total{amount} + demand_.claims->least_charges.at(resource));
        }
        flavors.debits.push_back({tree_.FindAccount(queue_, *chosen_[i], resource), amount});
      }
    }
    pod_set_.flavor_assignments.push_back(std::move(flavors));
  }

  const Policy& policy_;
  const QuotaTree& tree_;
  MemberId queue_;
  Placer& placer_;
  Demand demand_;  // Narrowed by the flavors chosen so far.
  PodSetCandidates pod_set_;
  std::vector<const ResourceGroup*> groups_;
  std::vector<const std::string*> chosen_;  // The flavors chosen so far, by index in `groups_`.
  int tries_ = 0;
};

}  // namespace

Debits FlavorAssignment::DebitsFor(const Fleet& fleet, const NodeAssignment& assignment, bool shares) const {
  Debits taken = debits;
  for (const auto& [debit, resource] : claimed)
    taken[debit].amount -= finder.demand().claims->least_charges.at(resource);
  if (gpu_debit != kNone && finder.demand().priced_by_card())
    taken[gpu_debit].amount =
        finder.ChargeFor(*fleet.at(assignment.node).node, {assignment.node, assignment.cards, assignment.parts}).value;
  const auto is_paid_for = [&](const ClaimUse& use) {
    return std::ranges::count(use.holders, queue, &std::pair<NodeId, std::uint64_t>::second) > 0;
  };
  for (const HeldClaim& claim : assignment.claims) {
    if (shares && std::ranges::any_of(fleet.UsesOf(claim.name), is_paid_for)) continue;
    for (const auto& [debit, resource] : claimed)
      taken[debit].amount = Saturate(Total{taken[debit].amount} + claim.ChargeTo(resource));
  }
  return taken;
}

const NodeFinder& FlavorAssignment::FinderOn(Placer& placer) const {
  if (&placer == &finder.placer()) return finder;
  if (!elsewhere) {
    Demand demand = finder.demand();
    demand.rules = finder.rules();
    demand.constraints = finder.constraints();
    elsewhere.emplace(placer, demand);
  }
  return *elsewhere;
}

FlavorCandidates MakeCandidates(const Policy& policy, const QuotaTree& tree, MemberId queue,
                                const std::vector<PodSetRequest>& pod_set_requests, Placer& placer) {
  FlavorCandidates candidates{queue, queue == kNone ? Fungibility{} : tree.member(queue).queue->fungibility};
  for (size_t i = 0; i < pod_set_requests.size(); ++i) {
    candidates.pod_sets.push_back(PodSetCandidatesMaker(policy, tree, queue, pod_set_requests[i],
                                                        pod_set_requests.size() > 1 || pod_set_requests[i].count > 1,
                                                        placer)
                                      .Make());
    candidates.pod_sets.back().joins_previous =
        i > 0 && AreOnePodSetGroup(pod_set_requests[i - 1].demand, pod_set_requests[i].demand);
  }
  return candidates;
}

}  // namespace berth::engine
