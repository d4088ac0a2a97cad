#include "engine/placement/pod_affinity_index.h"

#include <algorithm>

#include "engine/placement/node_index.h"

namespace berth::engine {

std::shared_ptr<PodClass> PodAffinityIndex::PodClassOf(const SharedPodConstraints& constraints) {
  if (!constraints) return nullptr;
  if (const auto known = pod_classes_.find(constraints); known != pod_classes_.end()) return known->second;
  DropUnshared(pod_classes_, pod_classes_kept_);
  if (pod_classes_.size() < all_.size()) ForgetRelations();
  const auto& pod_class = pod_classes_[constraints] = std::make_shared<PodClass>(PodClass{constraints});
  all_.push_back(pod_class.get());
  if (!constraints->anti_affinity.empty()) repelling_.push_back(pod_class.get());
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
    all_.push_back(pod_class.get());
    if (!constraints->anti_affinity.empty()) repelling_.push_back(pod_class.get());
  }
}

void PodAffinityIndex::Count(PodClass& pod_class, NodeId node, int staying, int leaving) {
  if (std::ssize(by_node_) <= node) by_node_.resize(node + 1);
  const auto [entry, is_new] = pod_class.nodes.try_emplace(node);
  if (is_new) by_node_[node].push_back(&pod_class);
  entry->second.staying += staying;
  entry->second.leaving += leaving;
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
  const std::vector<PodClass*>& others = asks ? all_ : repelling_;
  for (size_t& next = pod_class.relations.compared; next < others.size(); ++next) Compare(pod_class, *others[next]);
  return pod_class.relations;
}

}  // namespace berth::engine
