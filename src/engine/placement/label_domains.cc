#include "engine/placement/label_domains.h"

#include <algorithm>

#include "engine/placement/node_rules.h"

namespace berth::engine {

std::shared_ptr<const LabelDomains> LabelDomainsCache::Of(const Fleet& fleet, const std::string& key) {
  return Find(fleet, {key});
}

std::shared_ptr<const LabelDomains> LabelDomainsCache::Of(const Fleet& fleet, const Spread& spread,
                                                          const PodConstraints& pod, const NodeRules& rules) {
  Query query{spread.topology_key, {}, spread.honours_affinity, spread.honours_taints, rules};
  for (const Spread& each : pod.spreads) query.required_keys.push_back(each.topology_key);
  return Find(fleet, query);
}

std::shared_ptr<const LabelDomains> LabelDomainsCache::Find(const Fleet& fleet, const Query& query) {
  constexpr size_t kMaxKept = 256;
  if (std::exchange(fleet_version_, fleet.version()) != fleet.version() || known_.size() > kMaxKept) known_.clear();
  std::shared_ptr<const LabelDomains>& known = known_[query];
  if (known) return known;
  LabelDomains domains{std::vector(fleet.id_count(), kNoDomain)};
  std::map<std::string_view, int> numbers;
  for (NodeId id = 0; id < fleet.id_count(); ++id) {
    const Node* node = fleet.at(id).node.get();
    const auto has = [&](const std::string& key) { return node->labels.contains(key); };
    if (node != nullptr && has(query.key) && std::ranges::all_of(query.required_keys, has) &&
        (!query.honours_affinity || Selects(query.rules, *node)) &&
        (!query.honours_taints || ToleratesAll(query.rules, *node)))
      domains.by_node[id] = numbers.try_emplace(node->labels.at(query.key), numbers.size()).first->second;
  }
  domains.count = static_cast<int>(numbers.size());
  return known = std::make_shared<const LabelDomains>(std::move(domains));
}

}  // namespace berth::engine
