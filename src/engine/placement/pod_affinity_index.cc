#include "engine/placement/pod_affinity_index.h"

#include <algorithm>
#include <span>

#include "engine/placement/node_index.h"

namespace berth::engine {

std::shared_ptr<const PodClass::Tally> PodClass::CountByDomain(
    const std::shared_ptr<const LabelDomains>& domains) const {
  constexpr size_t kMaxKept = 16;
  for (const auto& known : tallies) {
    if (known->domains == domains) return known;
  }
  if (tallies.size() == kMaxKept) tallies.erase(tallies.begin());
  const auto& tally = tallies.emplace_back(std::make_shared<Tally>(domains, std::vector<Counts>(domains->count)));
  for (const auto& [node, pods] : nodes) tally->Add(node, pods);
  return tally;
}

PodAffinityIndex::Listed PodAffinityIndex::Describe(const PodClass& pod_class) {
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  const auto bit_of = [](const std::string& key, const std::string& value) {
    return std::uint64_t{1} << (StableHash(key + "=" + value) % 64);
  };
  const PodConstraints& own = *pod_class.constraints;
  Listed listed{&pod_class, 1, std::ranges::any_of(own.volumes, &Attachment::exclusive) ? kAll : 0};
  for (const auto& [key, value] : own.labels) listed.has |= bit_of(key, value);
  const auto want = [&](const std::optional<Selector>& selector) {
    if (!selector) return;
    const auto one_of = std::ranges::find(*selector, Operator::kIn, &Requirement::op);
    if (one_of == selector->end()) listed.wants = kAll;
    for (const std::string& value : one_of != selector->end() ? one_of->values : Strings{})
      listed.wants |= bit_of(one_of->key, value);
  };
  std::ranges::for_each(own.affinity, want, &PodTerm::selector);
  std::ranges::for_each(own.anti_affinity, want, &PodTerm::selector);
  std::ranges::for_each(own.spreads, want, &Spread::selector);
  return listed;
}

void PodAffinityIndex::List(const PodClass& pod_class) {
  all_.push_back(Describe(pod_class));
  if (!pod_class.constraints->anti_affinity.empty()) repelling_.push_back(all_.back());
}

std::shared_ptr<PodClass> PodAffinityIndex::PodClassOf(const SharedPodConstraints& constraints) {
  if (!constraints) return nullptr;
  if (const auto known = pod_classes_.find(constraints); known != pod_classes_.end()) return known->second;
  DropUnshared(pod_classes_, pod_classes_kept_);
  if (pod_classes_.size() < all_.size()) ForgetRelations();
  const auto& pod_class = pod_classes_[constraints] = std::make_shared<PodClass>(PodClass{constraints});
  List(*pod_class);
  return pod_class;
}

void PodAffinityIndex::SetNamespaces(const std::map<std::string, Labels>& labels) {
  if (namespaces_ == labels) return;
  namespaces_ = labels;
  ForgetRelations();
}

void PodAffinityIndex::ForgetRelations() {
  all_.clear();
  repelling_.clear();
  for (const auto& [constraints, pod_class] : pod_classes_) {
    pod_class->relations = {};
    List(*pod_class);
  }
}

void PodAffinityIndex::Count(PodClass& pod_class, NodeId node, int staying, int leaving) {
  if (std::ssize(by_node_) <= node) by_node_.resize(node + 1);
  const auto [entry, is_new] = pod_class.nodes.try_emplace(node);
  if (is_new) by_node_[node].push_back(&pod_class);
  entry->second += {staying, leaving};
  for (const auto& tally : pod_class.tallies) tally->Add(node, {staying, leaving});
  if (entry->second.staying != 0 || entry->second.leaving != 0) return;
  pod_class.nodes.erase(entry);
  std::erase(by_node_[node], &pod_class);
}

const std::vector<const PodClass*>& PodAffinityIndex::On(NodeId node) const {
  static const std::vector<const PodClass*> kNobody;
  return node < std::ssize(by_node_) ? by_node_[node] : kNobody;
}

bool PodAffinityIndex::Selects(const PodTerm& term, const PodConstraints& of, const PodConstraints& other) const {
  if (!term.selector || !Matches(*term.selector, other.labels)) return false;
  if (Contains(term.namespaces, other.ns)) return true;
  if (!term.namespace_selector) return term.namespaces.empty() && of.ns == other.ns;
  return Matches(*term.namespace_selector, LabelsOfNamespace(namespaces_, other.ns));
}

void PodAffinityIndex::Compare(PodClass& pod_class, const PodClass& other) const {
  const PodConstraints& own = *pod_class.constraints;
  const PodConstraints& theirs = *other.constraints;
  PodClass::Relations& relations = pod_class.relations;
  if (!own.affinity.empty() &&
      std::ranges::all_of(own.affinity, [&](const PodTerm& term) { return Selects(term, own, theirs); })) {
    relations.sought.push_back(&other);
    relations.seeks_itself |= &other == &pod_class;
  }
  for (const PodTerm& term : own.anti_affinity) {
    if (Selects(term, own, theirs)) relations.avoided.emplace_back(&other, &term.topology_key);
  }
  for (const PodTerm& term : theirs.anti_affinity) {
    if (Selects(term, theirs, own)) relations.avoided.emplace_back(&other, &term.topology_key);
  }
  for (size_t i = 0; i < own.spreads.size() && own.ns == theirs.ns; ++i) {
    // As in Kubernetes, a topology spread constraint with an empty selector counts no pods.
    const std::optional<Selector>& selector = own.spreads[i].selector;
    if (selector && !selector->empty() && Matches(*selector, theirs.labels)) relations.spread.emplace_back(&other, i);
  }
  const auto is_contested = [&](const Attachment& volume) {
    return volume.exclusive && std::ranges::count(theirs.volumes, volume.volume, &Attachment::volume) > 0;
  };
  if (std::ranges::any_of(own.volumes, is_contested)) relations.conflicting.push_back(&other);
}

const PodClass::Relations& PodAffinityIndex::RelationsOf(PodClass& pod_class) {
  const bool asks =
      pod_class.constraints->has_terms() || std::ranges::any_of(pod_class.constraints->volumes, &Attachment::exclusive);
  const std::vector<Listed>& others = asks ? all_ : repelling_;
  if (pod_class.relations.compared == others.size()) return pod_class.relations;
  const Listed own = Describe(pod_class);
  for (const Listed& other : std::span(others).subspan(std::exchange(pod_class.relations.compared, others.size()))) {
    if (((own.wants & other.has) | (other.wants & own.has)) != 0) Compare(pod_class, *other.pod_class);
  }
  return pod_class.relations;
}

}  // namespace berth::engine
