#include "engine/placement/pod_affinity_filter.h"

#include <algorithm>

#include "engine/placement/node_rules.h"

namespace berth::engine {

PodAffinityFilter::PodAffinityFilter(const Fleet& fleet, PodAffinityIndex& affinity_index, PodClass& pod_class,
                                     const NodeRules& rules)
    : fleet_(fleet), affinity_index_(affinity_index), own_(*pod_class.constraints) {
  const PodClass::Relations& relations = affinity_index.RelationsOf(pod_class);
  for (const PodTerm& term : own_.affinity) {
    DomainCounts& pods = sought_.emplace_back(affinity_index.domains.Of(fleet, term.topology_key));
    for (const PodClass* other : relations.sought) pods.Add(*other);
  }
  goes_first_ = affinity_index.assumes_sought_pods ||
                (relations.seeks_itself && std::ranges::all_of(sought_, &DomainCounts::empty));
  for (const auto& [other, key] : relations.avoided) {
    if (other->nodes.empty()) continue;
    auto pods = avoided_.find(*key);
    if (pods == avoided_.end()) pods = avoided_.emplace(*key, affinity_index.domains.Of(fleet, *key)).first;
    pods->second.Add(*other);
  }
  for (const PodClass* other : relations.conflicting) {
    for (const auto& [node, counts] : other->nodes) volume_taken_ |= affinity_index.InTheWay(counts);
  }
  if (!own_.spreads.empty()) CountSpreads(affinity_index, relations, rules);
}

void PodAffinityFilter::DomainCounts::Add(const PodClass& pod_class) {
  constexpr size_t kLarge = 8;
  has_any_ = has_any_ ||
             std::ranges::any_of(pod_class.nodes, [&](const auto& on) { return domains_->Of(on.first) != kNoDomain; });
  if (pod_class.nodes.size() >= kLarge) return large_.push_back(pod_class.CountByDomain(domains_));
  for (const auto& [node, counts] : pod_class.nodes) small_[domains_->Of(node)] += counts;
}

PodClass::Counts PodAffinityFilter::DomainCounts::In(int domain) const {
  if (domain == kNoDomain) return {};
  const auto found = small_.find(domain);
  PodClass::Counts sum = found != small_.end() ? found->second : PodClass::Counts{};
  for (const auto& tally : large_) sum += tally->counts[domain];
  return sum;
}

void PodAffinityFilter::CountSpreads(PodAffinityIndex& affinity_index, const PodClass::Relations& relations,
                                     const NodeRules& rules) {
  for (const Spread& spread : own_.spreads)
    tallies_.push_back({DomainCounts(affinity_index.domains.Of(fleet_, spread, own_, rules))});
  for (const auto& [other, index] : relations.spread) tallies_[index].pods.Add(*other);
  for (size_t i = 0; i < tallies_.size(); ++i) {
    const Spread& spread = own_.spreads[i];
    const DomainCounts& pods = tallies_[i].pods;
    std::int64_t least = pods.domains().count < std::max<std::int64_t>(spread.min_domains, 1) ? 0 : kSaturated;
    // From the last, since the first nodes tend to fill first.
    for (int domain = pods.domains().count - 1; domain >= 0 && least > 0; --domain)
      least = std::min<std::int64_t>(least, pods.In(domain).staying);
    const bool counts_itself = spread.selector && Matches(*spread.selector, own_.labels);
    tallies_[i].most =
        affinity_index_.assumes_sought_pods ? kSaturated : least + spread.max_skew - (counts_itself ? 1 : 0);
  }
}

bool PodAffinityFilter::restricts() const {
  return own_.seeks() || !avoided_.empty() || !own_.ports.empty() || !own_.volumes.empty();
}

bool PodAffinityFilter::MeetsAffinity(NodeId node) const {
  return std::ranges::all_of(sought_, [&](const DomainCounts& pods) {
    const auto [staying, leaving] = pods.Beside(node);
    return pods.domains().Of(node) != kNoDomain && (goes_first_ || staying + leaving > 0);
  });
}

bool PodAffinityFilter::MeetsSpreads(NodeId node) const {
  for (size_t i = 0; i < tallies_.size(); ++i) {
    const DomainCounts& pods = tallies_[i].pods;
    // A node that does not count for the constraint, but has its label, is ruled out by other rules.
    if (pods.domains().Of(node) == kNoDomain ? !fleet_.at(node).node->labels.contains(own_.spreads[i].topology_key)
                                             : pods.Beside(node).staying > tallies_[i].most)
      return false;
  }
  return true;
}

bool PodAffinityFilter::HasPorts(NodeId node) const {
  for (const HostPort& port : own_.ports) {
    for (const PodClass* other : affinity_index_.On(node)) {
      const auto clashes = [&](const HostPort& theirs) { return Clash(port, theirs); };
      if (std::ranges::any_of(other->constraints->ports, clashes) && affinity_index_.InTheWay(other->nodes.at(node)))
        return false;
    }
  }
  return true;
}

bool PodAffinityFilter::CanAttach(NodeId node) const {
  for (const Attachment& volume : own_.volumes) {
    const Resources& allocatable = fleet_.at(node).node->allocatable;
    const auto limit = allocatable.find(kAttachable + volume.driver);
    if (limit == allocatable.end()) continue;
    std::set<std::string_view> attached;
    const auto add = [&](const PodConstraints& pod) {
      for (const Attachment& each : pod.volumes) {
        if (each.driver == volume.driver) attached.insert(each.volume);
      }
    };
    for (const PodClass* other : affinity_index_.On(node)) {
      if (affinity_index_.InTheWay(other->nodes.at(node))) add(*other->constraints);
    }
    if (attached.contains(volume.volume)) continue;
    add(own_);
    if (std::ssize(attached) * kMilli > limit->second) return false;
  }
  return true;
}

std::string_view PodAffinityFilter::Obstacle(NodeId node) const {
  if (volume_taken_) return "another pod using its ReadWriteOncePod claim";
  if (!HasPorts(node)) return "a host port that is taken";
  for (const auto& [key, pods] : avoided_) {
    if (affinity_index_.InTheWay(pods.Beside(node))) return "a pod anti-affinity";
  }
  if (!MeetsAffinity(node)) return "its pod affinity";
  if (!MeetsSpreads(node)) return "its topology spread";
  return CanAttach(node) ? "" : "the limit on attached volumes";
}

}  // namespace berth::engine
