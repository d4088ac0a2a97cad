#include "engine/placement/pod_affinity_filter.h"

#include <algorithm>

#include "engine/placement/node_rules.h"

namespace berth::engine {

PodAffinityFilter::PodAffinityFilter(const Fleet& fleet, PodAffinityIndex& affinity_index, PodClass& pod_class,
                                     const NodeRules& rules)
    : fleet_(fleet), affinity_index_(affinity_index), own_(*pod_class.constraints) {
  const PodClass::Relations& relations = affinity_index.RelationsOf(pod_class);
  for (const PodClass* other : relations.sought) {
    for (const auto& [node, counts] : other->nodes) {
      for (const PodTerm& term : own_.affinity) {
        if (const std::string* value = LabelOf(node, term.topology_key)) sought_.emplace(term.topology_key, *value);
      }
    }
  }
  goes_first_ = affinity_index.assumes_sought_pods || (sought_.empty() && relations.seeks_itself);
  for (const auto& [other, key] : relations.avoided) {
    for (const auto& [node, counts] : other->nodes) {
      const std::string* value = affinity_index.InTheWay(counts) ? LabelOf(node, *key) : nullptr;
      if (value == nullptr) continue;
      avoided_.emplace(*key, *value);
      avoided_keys_.insert(*key);
    }
  }
  for (const PodClass* other : relations.conflicting) {
    for (const auto& [node, counts] : other->nodes) volume_taken_ |= affinity_index.InTheWay(counts);
  }
  if (!own_.spreads.empty()) CountSpreads(relations, rules);
}

const std::string* PodAffinityFilter::LabelOf(NodeId node, const std::string& key) const {
  const Labels& labels = fleet_.at(node).node->labels;
  const auto label = labels.find(key);
  return label == labels.end() ? nullptr : &label->second;
}

void PodAffinityFilter::CountSpreads(const PodClass::Relations& relations, const NodeRules& rules) {
  const auto domain_of = [&](NodeId id, const Spread& spread) -> const std::string* {
    const Node* node = fleet_.at(id).node.get();
    const auto has_key = [&](const Spread& each) { return node->labels.contains(each.topology_key); };
    const bool counts = node != nullptr && std::ranges::all_of(own_.spreads, has_key) &&
                        (!spread.honours_affinity || Selects(rules, *node)) &&
                        (!spread.honours_taints || ToleratesAll(rules, *node));
    return counts ? LabelOf(id, spread.topology_key) : nullptr;
  };
  tallies_.resize(own_.spreads.size());
  for (const auto& [other, index] : relations.spread) {
    for (const auto& [node, counts] : other->nodes) {
      const std::string* domain = counts.staying > 0 ? domain_of(node, own_.spreads[index]) : nullptr;
      if (domain != nullptr) tallies_[index].pods[*domain] += counts.staying;
    }
  }
  for (size_t i = 0; i < tallies_.size(); ++i) {
    const Spread& spread = own_.spreads[i];
    const auto& pods = tallies_[i].pods;
    std::int64_t least = std::ssize(pods) < spread.min_domains ? 0 : kSaturated;
    for (NodeId node = 0; node < fleet_.id_count() && least > 0; ++node) {
      const std::string* domain = domain_of(node, spread);
      if (domain != nullptr) least = pods.contains(*domain) ? std::min(least, pods.at(*domain)) : 0;
    }
    const bool counts_itself = spread.selector && Matches(*spread.selector, own_.labels);
    tallies_[i].most =
        affinity_index_.assumes_sought_pods ? kSaturated : least + spread.max_skew - (counts_itself ? 1 : 0);
  }
}

bool PodAffinityFilter::restricts() const {
  return own_.seeks() || !avoided_.empty() || !own_.ports.empty() || !own_.volumes.empty();
}

bool PodAffinityFilter::MeetsAffinity(NodeId node) const {
  return std::ranges::all_of(own_.affinity, [&](const PodTerm& term) {
    const std::string* value = LabelOf(node, term.topology_key);
    return value != nullptr && (goes_first_ || sought_.contains({term.topology_key, *value}));
  });
}

bool PodAffinityFilter::MeetsSpreads(NodeId node) const {
  for (size_t i = 0; i < tallies_.size(); ++i) {
    const std::string* domain = LabelOf(node, own_.spreads[i].topology_key);
    if (domain == nullptr) return false;
    const auto found = tallies_[i].pods.find(*domain);
    if (found != tallies_[i].pods.end() && found->second > tallies_[i].most) return false;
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
  const Resources& allocatable = fleet_.at(node).node->allocatable;
  for (const Attachment& volume : own_.volumes) {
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
  const Labels& labels = fleet_.at(node).node->labels;
  for (const std::string_view key : avoided_keys_) {
    const auto label = labels.find(key);
    if (label != labels.end() && avoided_.contains({key, label->second})) return "a pod anti-affinity";
  }
  if (!MeetsAffinity(node)) return "its pod affinity";
  if (!MeetsSpreads(node)) return "its topology spread";
  return CanAttach(node) ? "" : "the limit on attached volumes";
}

}  // namespace berth::engine
