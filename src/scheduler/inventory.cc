#include "scheduler/inventory.h"

#include <algorithm>

#include "document/json.h"

namespace berth::scheduler {
namespace {

using enum manifest::GpuMachine::Phase;

Strings AliasesOf(const manifest::GpuMachine& machine) {
  // Match by node name only while booting: later the node has the machine's label, and its name may be reused.
  Strings aliases{machine.name, machine.id, machine.phase == kBooting ? machine.node : ""};
  std::erase(aliases, "");
  return aliases;
}

void AddTaint(Node& node, const Taint& taint) {
  if (std::ranges::count(node.taints, taint) == 0) node.taints.push_back(taint);
}

void TaintIfPreemptible(Node& node) {
  if (const auto label = node.labels.find(kPreemptibleLabel); label != node.labels.end() && label->second == "true")
    AddTaint(node, {kPreemptibleLabel, "", "NoSchedule"});
}

std::shared_ptr<const Node> BuildTemplateNode(const manifest::NodeGroup& group, const std::string& domain,
                                              const std::function<void(Node&)>& set_up) {
  Node node = manifest::ExpectedNodeOf(group, domain);
  set_up(node);
  TaintIfPreemptible(node);
  return std::make_shared<const Node>(std::move(node));
}

}  // namespace

// Returns whether the group is new, gone, edited or asked to retry.
bool Inventory::ReadFailedJoins(const std::string& group, const Value* object) {
  if (object == nullptr) return failed_joins_.erase(group) > 0;
  const std::string revision =
      NameSuffix(StableHash(ToJson((*object)["spec"]) + AnnotationOf(*object, kRetryAnnotation)), 12);
  const Value& stored = (*object)["status"]["failedJoins"];
  FailedJoins& failed = failed_joins_[group];
  const bool is_edited = failed.revision != revision;
  if (is_edited) failed = {revision};
  // A controller that is not the leader follows the leader's count.
  const std::int64_t count = stored["revision"].text() == revision ? stored["count"].AsInt() : 0;
  if (std::exchange(failed.stored_count, count) != count)
    std::tie(failed.count, failed.message) = std::pair(count, stored["message"].text());
  return is_edited;
}

Strings Inventory::SetGroup(const std::string& name, const Value* object) {
  groups_.erase(name);
  if (object != nullptr) {
    Findings findings;
    manifest::NodeGroup group = manifest::ReadNodeGroup(Field(*object, findings));
    group.fault = findings.has_error() ? findings.first_error() : why_not_(group.cloud);
    groups_[name] = std::make_shared<const manifest::NodeGroup>(std::move(group));
  }
  const bool is_edited = ReadFailedJoins(name, object);
  const auto is_its = [&](const auto& entry) { return entry.first.first == name; };
  std::erase_if(templates_, is_its);
  if (is_edited) std::erase_if(obstacles_, is_its);
  complaints.erase(name);
  changed_ = true;
  Strings nodes;
  for (const auto& [key, machine] : machines_) {
    if (machine.group->name == name) std::ranges::copy(NodesOf(machine), std::back_inserter(nodes));
  }
  return nodes;
}

void Inventory::SetNode(const std::string& name, const Value* object) {
  if (const auto old = nodes_.extract(name)) {
    for (const std::string& alias : old.mapped().aliases) {
      const auto [first, last] = nodes_by_alias_.equal_range(alias);
      nodes_by_alias_.erase(std::find_if(first, last, [&](const auto& entry) { return entry.second == name; }));
    }
  }
  if (object == nullptr) return;
  NodeFacts& facts = nodes_[name];
  const std::string& provider_id = (*object)["spec"]["providerID"].text();
  for (const std::string& alias :
       {name, LabelOf(*object, kMachineLabel), provider_id.substr(provider_id.rfind('/') + 1),
        AnnotationOf(*object, "cluster.x-k8s.io/machine")}) {
    if (alias.empty() || Contains(facts.aliases, alias)) continue;
    facts.aliases.push_back(alias);
    nodes_by_alias_.emplace(alias, name);
  }
  for (const Value& taint : (*object)["spec"]["taints"].items()) facts.signs.push_back(taint["key"].text());
  for (const Value& condition : (*object)["status"]["conditions"].items()) {
    if (condition["status"].text() == "True") facts.signs.push_back(condition["type"].text());
  }
  facts.kept = AnnotationOf(*object, kKeepNodeAnnotation) == "true";
}

Strings Inventory::EraseMachine(const std::string& name) {
  const auto old = machines_.extract(name);
  if (old.empty()) return {};
  for (const std::string& alias : AliasesOf(old.mapped())) machines_by_alias_.erase(alias);
  changed_ = true;
  return NodesOf(old.mapped());
}

Strings Inventory::SetMachine(manifest::GpuMachine machine) {
  Strings nodes = EraseMachine(machine.name);
  for (const std::string& alias : AliasesOf(machine)) machines_by_alias_[alias] = machine.name;
  std::ranges::copy(NodesOf(machine), std::back_inserter(nodes));
  manifest::GpuMachine& stored = machines_[machine.name];
  stored = std::move(machine);
  changed_ = true;
  return nodes;
}

void Inventory::SetObstacle(const std::string& group, const std::string& domain, const std::string& text,
                            std::int64_t spares) {
  if (text.empty()) {
    obstacles_.erase({group, domain});
  } else {
    obstacles_[{group, domain}] = {text, spares};
  }
  changed_ = true;
}

void Inventory::SetUnused(const std::string& machine, bool unused) {
  changed_ |= unused ? unused_.insert(machine).second : unused_.erase(machine) > 0;
}

void Inventory::NoteBoot(const std::string& group, Duration took) {
  boot_times_[group] = took;
  if (failed_joins_.contains(group)) changed_ |= std::exchange(failed_joins_.at(group).count, 0) > 0;
}

void Inventory::NoteFailedJoin(const manifest::GpuMachine& machine, Time now) {
  const auto found = failed_joins_.find(machine.group->name);
  // Machines that were booting at the same time are one try.
  if (found == failed_joins_.end() || machine.ordered < found->second.last ||
      machine.group->spec != groups_.at(found->first)->spec)
    return;
  FailedJoins& failed = found->second;
  ++failed.count;
  failed.message = machine.message;
  failed.last = now;
  changed_ = true;
}

std::string Inventory::WhyStopped(const std::string& group) const {
  constexpr std::int64_t kMaxFailedJoins = 3;
  const auto found = failed_joins_.find(group);
  if (found == failed_joins_.end() || found->second.count < kMaxFailedJoins) return "";
  return fmt::format(
      "has stopped adding nodes, since its machines failed to join {} times in a row ({}); fix that, then edit the "
      "group or give its annotation {} a new value",
      found->second.count, found->second.message, kRetryAnnotation);
}

void Inventory::ForgetTemplates() {
  changed_ |= !templates_.empty();
  templates_.clear();
}

Strings Inventory::NodesOf(const manifest::GpuMachine& machine) const {
  Strings nodes;
  for (const std::string& alias : AliasesOf(machine)) {
    for (auto [entry, last] = nodes_by_alias_.equal_range(alias); entry != last; ++entry) {
      if (!Contains(nodes, entry->second)) nodes.push_back(entry->second);
    }
  }
  return nodes;
}

const manifest::GpuMachine* Inventory::MachineOf(const std::string& node) const {
  if (machines_.empty() || !nodes_.contains(node)) return nullptr;
  for (const std::string& alias : nodes_.at(node).aliases) {
    if (machines_by_alias_.contains(alias)) return &machines_.at(machines_by_alias_.at(alias));
  }
  return nullptr;
}

bool Inventory::Stays(const manifest::GpuMachine& machine) const {
  return machine.phase <= kReady && machine.fate == manifest::GpuMachine::Fate::kSound && !machine.unwanted &&
         groups_.contains(machine.group->name);
}

bool Inventory::IsOutdated(const manifest::GpuMachine& machine) const {
  const manifest::NodeGroup& old = *machine.group;
  const auto found = groups_.find(old.name);
  if (found == groups_.end() || !found->second->fault.empty()) return false;
  const manifest::NodeGroup& group = *found->second;
  if (!Contains(group.domains, machine.domain)) return true;
  if (&group == &old) return false;
  return std::tie(group.cloud, group.shape, group.preemptible, group.has_rdma) !=
             std::tie(old.cloud, old.shape, old.preemptible, old.has_rdma) ||
         group.spec["template"] != old.spec["template"];
}

void Inventory::Mark(Node& node) const {
  if (const manifest::GpuMachine* machine = MachineOf(node.name)) {
    node.labels.merge(manifest::LabelsOf(*machine->group, machine->domain));
    for (const Taint& taint : machine->group->node.taints) AddTaint(node, taint);
    if (machine->phase == kBooting) AddTaint(node, {kBootingTaint, "", "NoSchedule"});
    if (!Stays(*machine)) AddTaint(node, {kCordonTaint, "", "NoSchedule"});
    node.is_closed = machine->phase == kRemoving;
    // Only the recorded node was found idle. Another may have taken a job before the cloud said whose it is.
    if (node.is_closed && machine->node == node.name && node.departure.empty())
      node.departure = "is being removed from its node group";
    if (machine->fate != manifest::GpuMachine::Fate::kSound && !node.lost)
      node.departure = machine->fate == manifest::GpuMachine::Fate::kNoticed ? "got a termination notice from its cloud"
                                                                             : "was reclaimed by its cloud";
    node.lost |= machine->fate >= manifest::GpuMachine::Fate::kOverdue;
  }
  TaintIfPreemptible(node);
}

NodeGroupOffer Inventory::OfferOf(const manifest::NodeGroup& group, const std::function<void(Node&)>& set_up) {
  NodeGroupOffer offer{.group = group.name,
                       .revision = StableHash(group.name + ToJson(group.spec)),
                       .price = group.price,
                       .preemptible = group.preemptible,
                       .most = group.most,
                       .room = group.most,
                       .growth = group.most,
                       .lacking = group.least,
                       .boot_time = group.boot_time};
  if (!offer.boot_time && boot_times_.contains(group.name)) offer.boot_time = boot_times_.at(group.name);
  for (const std::string& domain : group.domains) {
    std::shared_ptr<const Node>& model = templates_[{group.name, domain}];
    if (!model) model = BuildTemplateNode(group, domain, set_up);
    ZoneOffering& zone = offer.zones.emplace_back(domain, model);
    if (obstacles_.contains({group.name, domain}))
      std::tie(zone.obstacle, zone.spares) = obstacles_.at({group.name, domain});
    if (HasStopped(group.name)) std::tie(zone.obstacle, zone.spares) = std::pair(WhyStopped(group.name), 0);
  }
  return offer;
}

std::optional<Supply> Inventory::TakeSupply(const std::function<void(Node&)>& set_up) {
  if (!std::exchange(changed_, false)) return std::nullopt;
  Supply supply;
  for (const auto& [name, group] : groups_) {
    if (group->fault.empty()) supply.offers.push_back(OfferOf(*group, set_up));
  }
  std::map<std::pair<const NodeGroupOffer*, size_t>, int> counts;
  for (const auto& [name, machine] : machines_) {
    supply.spend.value += machine.price.value_or(Money{}).value;
    const auto offer = std::ranges::find(supply.offers, machine.group->name, &NodeGroupOffer::group);
    if (offer == supply.offers.end()) continue;
    offer->room = std::max<std::int64_t>(offer->room - 1, 0);
    if (!Stays(machine)) continue;
    offer->lacking = std::max<std::int64_t>(offer->lacking - 1, 0);
    const size_t zone = std::ranges::find(offer->zones, machine.domain, &ZoneOffering::domain) - offer->zones.begin();
    const bool is_outdated = IsOutdated(machine);
    if (!is_outdated && ++counts[{&*offer, zone}] > counts[{&*offer, offer->home}]) offer->home = zone;
    if (machine.phase == kBooting) {
      supply.coming.push_back(
          {static_cast<size_t>(offer - supply.offers.begin()), machine.domain,
           is_outdated ? BuildTemplateNode(*machine.group, machine.domain, set_up) : offer->zones[zone].node,
           machine.workload, machine.ordered, machine.message, name});
    }
    if (machine.phase == kBooting || is_outdated) continue;
    offer->growth = std::max<std::int64_t>(offer->growth - 1, 0);
    if (unused_.contains(name) && machine.group->spec == groups_.at(offer->group)->spec)
      offer->unused.push_back(machine.node);
  }
  std::ranges::stable_sort(supply.coming, {}, &ComingNode::ordered);
  return supply;
}

std::vector<const Node*> Inventory::templates() const {
  std::vector<const Node*> nodes;
  nodes.reserve(templates_.size());
  for (const auto& [key, node] : templates_) nodes.push_back(node.get());
  return nodes;
}

Value Inventory::StatusOf(const std::string& group) const {
  std::array<std::int64_t, 3> counts{};  // Machines that are ready, booting and being removed.
  Money spend;
  std::string overdue;
  for (const auto& [name, machine] : machines_) {
    if (machine.group->name != group) continue;
    if (machine.phase == kRemoving && machine.message.starts_with(manifest::kOverdueRemoval))
      overdue = fmt::format("machine {} {}", name, machine.message);
    ++counts[!Stays(machine) ? 2 : machine.phase == kBooting ? 1 : 0];
    spend.value += machine.price.value_or(Money{}).value;
  }
  Strings messages;
  if (groups_.contains(group) && !groups_.at(group)->fault.empty()) messages.push_back(groups_.at(group)->fault);
  for (const auto& [key, obstacle] : obstacles_) {
    if (key.first == group && !HasStopped(group)) messages.push_back("it " + obstacle.first);
  }
  if (HasStopped(group)) messages.push_back("it " + WhyStopped(group));
  if (!overdue.empty()) messages.push_back(overdue);
  Value failed_joins;
  if (const auto found = failed_joins_.find(group); found != failed_joins_.end() && found->second.count > 0) {
    const FailedJoins& failed = found->second;
    failed_joins = Value::Map({{"revision", failed.revision}, {"count", failed.count}, {"message", failed.message}});
  }
  if (messages.empty() && complaints.contains(group)) messages.push_back(complaints.at(group));
  return Value::Map({{"ready", counts[0]},
                     {"coming", counts[1]},
                     {"leaving", counts[2]},
                     {"costPerHour", FormatMoney(spend)},
                     {"failedJoins", failed_joins},
                     {"message", Join(messages, "; ")}});
}

}  // namespace berth::scheduler
