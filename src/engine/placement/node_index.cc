#include "engine/placement/node_index.h"

#include <algorithm>

#include "engine/placement/node_rules.h"

namespace berth::engine {
namespace {

constexpr NodeId kSmallFleet = 64;

std::uint64_t GroupKeyOf(const NodeState& state, PoolId pool) {
  std::uint64_t key = Mix(Mix(state.hardware, pool), state.idle);
  for (ResourceId resource = 0; resource < state.free.size(); ++resource) {
    if (state.free[resource] > 0) key = Mix(Mix(key, resource), Saturate(state.free[resource]));
  }
  for (CardSet left = state.opened; left != 0; left = WithoutFirstCard(left))
    key = Mix(Mix(key, ~FirstCard(left)), Saturate(state.cards[FirstCard(left)].booked_bytes));
  for (const int holders : state.devices.holders) key = Mix(key, holders);
  for (const Total left : state.devices.free) key = Mix(key, Saturate(left));
  if (state.sharing.empty()) return key;
  key = Mix(Mix(key, state.usable & state.parted), state.changing);
  for (int card = 0; card < std::ssize(state.sharing); ++card) {
    const auto& [holders, misfits, users, suspects, suspect_sum] = state.sharing[card];
    if (users != 0) key = Mix(Mix(Mix(key, card), users), state.cards[card].holders);
    if (suspects != 0) key = Mix(Mix(Mix(key, ~card), suspect_sum), suspects);
    for (const int count : holders) key = Mix(key, count);
  }
  return key;
}

}  // namespace

std::shared_ptr<Reach> NodeIndex::ReachOf(const NodeRules& rules) {
  DropUnshared(reaches_, reaches_kept_);
  std::shared_ptr<Reach>& reach = reaches_[rules];
  if (!reach) reach = std::make_shared<Reach>(Reach{rules});
  return reach;
}

void NodeIndex::FollowFleet() {
  if (std::exchange(fleet_version_, fleet_.version()) == fleet_.version()) return;
  places_.assign(fleet_.id_count(), {});
  pools_.clear();
  by_hostname_.clear();
  for (NodeId id = 0; id < fleet_.id_count(); ++id) {
    const auto& node = fleet_.at(id).node;
    if (!node) continue;
    if (pools_.empty()) pools_.push_back({.sample = id});
    places_[id].order = (shuffled_ ? Mix(StableHash(node->name), 0) << 32 : 0) | id;
  }
  DropGroups();
}

void NodeIndex::DropGroups() {
  for (Pool& pool : pools_) pool = {.sample = pool.sample};
  grouped_ = false;
  ++layout_;
}

// The only nodes that the rules could allow, in order. Nothing unless they list nodes by name or by hostname.
std::optional<std::vector<NodeId>> NodeIndex::FindNamedNodes(const NodeRules& rules) {
  if (!rules.node_name.empty()) return std::vector{fleet_.IdOfNode(rules.node_name)};
  std::set<NodeId> nodes;
  const auto add = [&](const Selector& selector, std::string_view key) {
    const auto names = std::ranges::find_if(
        selector, [&](const Requirement& each) { return each.key == key && each.op == Operator::kIn; });
    if (names == selector.end()) return false;
    for (NodeId id = 0, count = by_hostname_.empty() ? fleet_.id_count() : 0; id < count; ++id) {
      const auto& node = fleet_.at(id).node;
      if (node && node->labels.contains(kHostnameLabel)) by_hostname_.emplace(node->labels.at(kHostnameLabel), id);
    }
    for (const std::string& name : names->values) {
      nodes.insert(fleet_.IdOfNode(name));
      for (auto [same, end] = by_hostname_.equal_range(name); same != end; ++same) nodes.insert(same->second);
    }
    return true;
  };
  const auto add_term = [&](const NodeTerm& term) {
    return add(term.labels, kHostnameLabel) || add(term.fields, "metadata.name");
  };
  if (add(rules.selector, kHostnameLabel) || (!rules.affinity.empty() && std::ranges::all_of(rules.affinity, add_term)))
    return std::vector(nodes.begin(), nodes.end());
  return std::nullopt;
}

void NodeIndex::ResolveAnew(Reach& reach) {
  FollowFleet();
  const auto consider = [&](NodeId node, int id, std::vector<Reach::Part>& parts) {
    const Node* found = node == kNoNode ? nullptr : fleet_.at(node).node.get();
    if (found != nullptr && Allows(reach.rules, *found)) parts.push_back({id, Preference(reach.rules, *found)});
  };
  if (std::exchange(reach.fleet_version, fleet_version_) != fleet_version_) {
    std::vector<Reach::Part> allowed;
    if (const auto named = FindNamedNodes(reach.rules)) {
      for (const NodeId id : *named) consider(id, id, allowed);
    } else {
      for (NodeId id = 0; id < fleet_.id_count(); ++id) consider(id, id, allowed);
    }
    if (allowed.size() > 1 || fleet_.id_count() <= kSmallFleet) Split(std::exchange(allowed, {}));
    reach.nodes = std::move(allowed);
  }
  reach.pools.clear();
  for (PoolId id = 0; reach.nodes.empty() && id < std::ssize(pools_); ++id)
    consider(pools_[id].sample, id, reach.pools);
  reach.layout = layout_;
}

void NodeIndex::Split(const std::vector<Reach::Part>& allowed) {
  std::map<std::pair<PoolId, std::optional<std::int64_t>>, PoolId> parts;
  std::vector<Pool> pools;
  auto next = allowed.begin();
  for (NodeId id = 0; id < fleet_.id_count(); ++id) {
    if (!fleet_.at(id).node) continue;
    const auto verdict = next != allowed.end() && next->id == id ? std::optional(next++->preference) : std::nullopt;
    // Pools are numbered by their first nodes, so where none splits, each keeps its number.
    const auto [part, is_new] = parts.try_emplace({places_[id].pool, verdict}, pools.size());
    if (is_new) pools.push_back({.sample = id});
    places_[id].pool = part->second;
  }
  if (pools.size() == pools_.size()) return;
  pools_ = std::move(pools);
  DropGroups();
}

std::int64_t NodeIndex::gpus() const {
  std::int64_t count = 0;
  for (NodeId id = 0; id < fleet_.id_count(); ++id) count += std::ssize(fleet_.at(id).cards);
  return count;
}

std::optional<std::int64_t> NodeIndex::PreferenceFor(const Reach& reach, NodeId node) const {
  const std::vector<Reach::Part>& parts = reach.nodes.empty() ? reach.pools : reach.nodes;
  const int id = reach.nodes.empty() ? places_[node].pool : node;
  const auto found = std::ranges::lower_bound(parts, id, {}, &Reach::Part::id);
  return found != parts.end() && found->id == id ? std::optional(found->preference) : std::nullopt;
}

void NodeIndex::Refresh() {
  FollowFleet();
  if (std::exchange(grouped_, true)) return fleet_.TakeChanges([&](NodeId node) { Regroup(node); });
  fleet_.TakeChanges([](NodeId /*node*/) {});
  groups_.clear();
  unused_groups_.clear();
  group_ids_.Clear();
  for (NodeId id = 0; id < fleet_.id_count(); ++id) {
    if (fleet_.at(id).node) Join(id, GroupKeyOf(fleet_.at(id), places_[id].pool));
  }
}

void NodeIndex::Regroup(NodeId node) {
  const std::uint64_t key = GroupKeyOf(fleet_.at(node), places_[node].pool);
  if (key == GroupOf(node).key) return;
  Leave(node);
  Join(node, key);
}

void NodeIndex::Join(NodeId node, std::uint64_t key) {
  Place& place = places_[node];
  Pool& pool = pools_[place.pool];
  const GroupId* known = group_ids_.Find(key);
  if (known == nullptr) {
    if (unused_groups_.empty()) unused_groups_.push_back(static_cast<GroupId>(groups_.size()));
    place.group = group_ids_[key] = unused_groups_.back();
    unused_groups_.pop_back();
    if (place.group == std::ssize(groups_)) groups_.emplace_back();
    Group& fresh = groups_[place.group];
    fresh.key = key;
    fresh.pool = place.pool;
    fresh.room.Measure(fleet_.at(node));
    ++pool.groups;
  } else {
    place.group = *known;
  }
  Group& group = groups_[place.group];
  group.members.insert(place.order);
  Count(group, 1);
  if (*group.members.begin() != place.order) return;

  if (known != nullptr) Unlist(place.group);
  group.first = place.order;
  group.stamp = ++stamps_;
  group.newer = kNoGroup;
  group.older = std::exchange(pool.newest, place.group);
  if (group.older != kNoGroup) groups_[group.older].newer = place.group;
}

void NodeIndex::Leave(NodeId node) {
  const Place& place = places_[node];
  Group& group = groups_[place.group];
  group.members.erase(place.order);
  Count(group, -1);
  if (!group.members.empty()) {
    group.first = *group.members.begin();
    return;
  }
  Unlist(place.group);
  group.stamp = 0;
  group_ids_.Erase(group.key);
  unused_groups_.push_back(place.group);
  --pools_[group.pool].groups;
}

void NodeIndex::Unlist(GroupId id) {
  const Group& group = groups_[id];
  if (group.older != kNoGroup) groups_[group.older].newer = group.newer;
  (group.newer != kNoGroup ? groups_[group.newer].older : pools_[group.pool].newest) = group.older;
}

void NodeIndex::Count(const Group& group, int sign) {
  Pool& pool = pools_[group.pool];
  pool.cpu += Total{group.room.cpu} * sign;
  pool.memory += Total{group.room.memory} * sign;
  pool.idle += group.room.idle * sign;
  pool.gpu_milli += group.room.gpu_milli * sign;
}

}  // namespace berth::engine
