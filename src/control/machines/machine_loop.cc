#include "control/machines/machine_loop.h"

#include <algorithm>

#include "document/json.h"

namespace berth {
namespace {

using enum GpuMachine::Phase;
using enum GpuMachine::Fate;

// In polls.
constexpr int kFirstSetback = 12;
constexpr int kLongestSetback = 360;
constexpr int kNodeMayReturn = 24;

bool OffersGpus(const Node& node) {
  return std::ranges::any_of(node.allocatable, [](const auto& entry) {
    return entry.second > 0 && (entry.first.ends_with("/gpu") || IsPartResource(entry.first));
  });
}

bool HasJoined(const Node& node, const Node& expected) {
  const auto is_starting = [](const Taint& taint) {
    return taint.key.ends_with("/uninitialized") ||
           (taint.key.starts_with("node.kubernetes.io/") && taint.key != kCordonTaint);
  };
  const bool has_gpus = node.cards.empty() ? OffersGpus(node) : std::ranges::any_of(node.cards, &Card::usable);
  return std::ranges::none_of(node.taints, is_starting) &&
         (has_gpus || (expected.cards.empty() && !OffersGpus(expected)));
}

}  // namespace

MachineLoop::Lane& MachineLoop::LaneOf(const std::shared_ptr<const NodeGroup>& group, std::string& key) {
  if (key.empty()) key = group->name + ToJson(group->spec["provider"]);
  Lane& lane = lanes_.try_emplace(key, CloudAccount{group, inventory_.owner}).first->second;
  lane.in_use = true;
  return lane;
}

void MachineLoop::Add(GpuMachine machine, Care care) {
  cares_[machine.name] = std::move(care);
  scheduler_.Remark(inventory_.SetMachine(std::move(machine)));
  has_news_ = true;
  wake_ = now_;
}

void MachineLoop::Edit(const std::string& name, const std::function<void(GpuMachine&)>& edit) {
  GpuMachine machine = inventory_.machines().at(name);
  edit(machine);
  const GpuMachine& old = inventory_.machines().at(name);
  if (machine == old) return;
  Care& care = cares_.at(name);
  care.unsaved = has_news_ = true;
  if (machine.phase != old.phase) {
    wake_ = now_;
    if (machine.phase != kCordoned) care.not_before = now_;
    care.missing_since.reset();
  }
  scheduler_.Remark(inventory_.SetMachine(std::move(machine)));
}

// So that a machine can still be given back when its group has new ones.
void MachineLoop::FollowCredentials(const std::string& name) {
  const NodeGroup& own = *inventory_.machines().at(name).group;
  const auto found = inventory_.groups().find(own.name);
  Care& care = cares_.at(name);
  if (found == inventory_.groups().end() || (lanes_.contains(care.lane) && lanes_.at(care.lane).busy) ||
      std::exchange(care.compared, found->second) == found->second)
    return;
  const NodeGroup& current = *found->second;
  const auto is_same = [&](const std::string& key) { return own.provider()[key] == current.provider()[key]; };
  const Strings ways = Words("secret configFile profile instancePrincipal credentialsFile kubeconfigSecret endpoints");
  if (!current.fault.empty() || current.cloud != own.cloud || std::ranges::all_of(ways, is_same) ||
      !std::ranges::all_of(Words("region compartmentId clusterId namespace machineDeployment"), is_same))
    return;
  NodeGroup merged = own;
  Value& settings = merged.spec.At("provider").At(own.cloud);
  for (const std::string& key : ways)
    current.provider()[key].is_null() ? settings.Erase(key)
                                      : static_cast<void>(settings.At(key) = current.provider()[key]);
  care.lane.clear();
  Edit(name, [&](GpuMachine& machine) { machine.group = std::make_shared<const NodeGroup>(std::move(merged)); });
}

void MachineLoop::Observe(const std::string& name, const Value* record) {
  if (record == nullptr ? forgotten_.erase(name) > 0 : forgotten_.contains(name)) return;
  if (!cares_.contains(name)) {
    if (record != nullptr) Add(ReadGpuMachine(*record), {.deleting = IsBeingDeleted(*record)});
    return;
  }
  Care& care = cares_.at(name);
  if (record == nullptr && care.deleting && !care.removed) {
    options_.log(true,
                 fmt::format("the record of machine {} was removed by force; the machine itself may be left", name));
    care.unordered = care.removed = true;
  }
  care.deleting |= record != nullptr && IsBeingDeleted(*record);
  const auto notice = record != nullptr ? ParseTime(AnnotationOf(*record, kNoticeAnnotation)) : std::nullopt;
  Edit(name, [&](GpuMachine& machine) {
    machine.unwanted |= record == nullptr || care.deleting;
    if (!machine.notice) machine.notice = notice;
  });
  care.unsaved |= record == nullptr;
  if (care.unsaved) wake_ = now_;
}

void MachineLoop::Order(const std::vector<Purchase>& purchases, Time now) {
  now_ = now;
  for (const auto& [group_name, domain, count, workload, title] : purchases) {
    const std::shared_ptr<const NodeGroup> group = inventory_.groups().at(group_name);
    options_.log(false, fmt::format("buying {} of group {}{} for {}", Count(count, "node"), group_name,
                                    domain.empty() ? "" : " in " + domain, title.empty() ? "its minNodes" : title));
    std::string batch;
    for (std::int64_t made = 0; made < count;) {
      const std::string name = MakeMachineName(
          group_name, fmt::format("{} {} {}", inventory_.owner, now.time_since_epoch().count(), ++orders_));
      if (cares_.contains(name) || forgotten_.contains(name) || scheduler_.fleet().Find(name) != nullptr) continue;
      if (made++ == 0) batch = name;
      Add({.name = name,
           .group = group,
           .domain = domain,
           .batch = batch,
           .workload = workload,
           .title = title,
           .ordered = now,
           .price = group->price},
          {.unsaved = true, .unordered = true, .fresh = true});
    }
  }
}

bool MachineLoop::HasCome(Time time) {
  if (time > now_) wake_ = std::min(wake_, time);
  return time <= now_;
}

MachineLoop::Standing MachineLoop::StandingOf(const GpuMachine& machine) const {
  Standing standing{inventory_.NodesOf(machine)};
  for (const std::string& name : standing.nodes) {
    if (standing.tenant.empty()) standing.tenant = scheduler_.FindTenant(name);
    standing.kept |= inventory_.IsKept(name);
    standing.noticed |= std::ranges::any_of(machine.group->notice_signs,
                                            [&](const std::string& sign) { return inventory_.Shows(name, sign); });
    const NodeState* state = scheduler_.fleet().Find(name);
    if (state == nullptr) continue;
    const bool is_first = name == standing.nodes.front();
    standing.ready |= HasJoined(*state->node, machine.group->node);
    standing.has_work |= std::ranges::any_of(state->cards, &CardState::holders) ||
                         (state->cards.empty() && state->Free(kGpuId) < AmountOf(state->node->allocatable, kGpu));
    standing.lost = (is_first || standing.lost) && state->node->lost;
    standing.departing = (is_first || standing.departing) && !state->node->departure.empty();
  }
  return standing;
}

void MachineLoop::BackOff(const GpuMachine& machine, const std::string& what, const std::string& why,
                          std::int64_t spares) {
  Setback& setback = setbacks_[{machine.group->name, machine.domain}];
  if (setback.until <= now_)
    setback.until = now_ + options_.poll * std::min(kFirstSetback << std::min(setback.count++, 10), kLongestSetback);
  const std::string text =
      fmt::format("{}{} ({}), and is tried again at {}", what, machine.domain.empty() ? "" : " in " + machine.domain,
                  why, FormatTime(setback.until));
  inventory_.SetObstacle(machine.group->name, machine.domain, text, setback.spares = spares);
  options_.log(true, fmt::format("node group {} {}", machine.group->name, text));
  has_news_ = true;
  HasCome(setback.until);
}

std::int64_t MachineLoop::CountSold(const GpuMachine& machine) const {
  return std::ranges::count_if(inventory_.machines(), [&](const auto& other) {
    return other.second.batch == machine.batch && !other.second.id.empty();
  });
}

// The rest of its batch is of no use without it.
void MachineLoop::GiveUp(const std::string& name, const CloudFault& fault) {
  const GpuMachine failed = inventory_.machines().at(name);
  const bool is_sold_out = fault.kind == CloudFault::Kind::kOutOfStock;
  // Smaller jobs may have what it did get. Where every order is taken and fails later, that is not known.
  BackOff(failed, is_sold_out ? "is out of stock" : "cannot buy", fault.message,
          is_sold_out && failed.id.empty() ? CountSold(failed) : 0);
  for (auto& [other, care] : cares_) {
    const GpuMachine& machine = inventory_.machines().at(other);
    if (machine.batch != failed.batch || (machine.phase != kBooting && !care.fresh)) continue;
    Edit(other, [&](GpuMachine& same) {
      same.unwanted = true;
      same.message = same.name == name ? fault.message : fmt::format("its gang did not get {}", name);
    });
  }
}

void MachineLoop::ReviewBooting(GpuMachine& machine, const Standing& standing) {
  const bool is_wanted = inventory_.Stays(machine);
  const Care& care = cares_.at(machine.name);
  // After this phase a node's name no longer ties it to the machine.
  GpuMachine nameless = machine;
  nameless.node.clear();
  if (inventory_.NodesOf(nameless) != standing.nodes) return;
  if (is_wanted && care.running && standing.ready && care.dressed) {
    options_.log(false, fmt::format("machine {} has joined as node {}, after {}", machine.name, machine.node,
                                    FormatDuration(now_ - machine.ordered)));
    inventory_.NoteBoot(machine.group->name, now_ - machine.ordered);
    if (const auto setback = setbacks_.find({machine.group->name, machine.domain});
        setback != setbacks_.end() && setback->second.until <= now_ && CountSold(machine) > setback->second.spares)
      setback->second = {};
    machine.phase = kReady;
    machine.message.clear();
    return;
  }
  if (is_wanted && !HasCome(machine.ordered + machine.group->boot_timeout)) return;
  if (is_wanted) {
    const char* lack = !care.running            ? "was not running"
                       : standing.nodes.empty() ? "had not joined"
                                                : "was not ready, or offered no GPU,";
    machine.message =
        fmt::format("machine {} {} after {}{}", machine.name, lack, FormatDuration(machine.group->boot_timeout),
                    machine.message.empty() ? "" : "; " + machine.message);
    BackOff(machine, "has let a job down", machine.message);
  }
  if (machine.fate != kSound && !machine.unwanted)
    BackOff(machine, "has let a job down", fmt::format("machine {} was taken back before it was ready", machine.name));
  machine.unwanted = true;
  machine.phase = standing.nodes.empty() ? kRemoving : kReady;
}

void MachineLoop::ReviewReady(GpuMachine& machine, const Standing& standing) {
  Care& care = cares_.at(machine.name);
  const bool is_held =
      std::ranges::any_of(standing.nodes, [&](const std::string& node) { return held_.contains(node); });
  const bool is_idle = standing.tenant.empty() && !is_held;
  care.fresh &= !standing.has_work;
  care.idle_since = is_idle ? std::optional(care.idle_since.value_or(now_)) : std::nullopt;
  care.missing_since = standing.nodes.empty() ? std::optional(care.missing_since.value_or(now_)) : std::nullopt;
  inventory_.SetUnused(machine.name, care.fresh && standing.tenant.empty() && standing.ready && !standing.departing);
  if (machine.fate == kDead) machine.phase = kRemoving;
  if (machine.fate == kDead || !is_idle || standing.kept) return;

  const bool stays = inventory_.Stays(machine);
  const NodeGroup& group = stays ? *inventory_.groups().at(machine.group->name) : *machine.group;
  std::int64_t& staying = staying_[group.name];
  const bool is_useless = !stays || standing.departing || (group.fault.empty() && staying > group.most) ||
                          (care.missing_since && HasCome(*care.missing_since + kNodeMayReturn * options_.poll));
  const NodeGroup& terms = group.fault.empty() ? group : *machine.group;
  const bool is_needed = staying <= terms.least && !inventory_.IsOutdated(machine);
  if (!is_useless && (is_needed || !HasCome(*care.idle_since + terms.idle_time))) return;
  staying -= stays ? 1 : 0;
  machine.phase = kCordoned;
}

void MachineLoop::Review(const std::string& name, const Standing& standing) {
  Edit(name, [&](GpuMachine& machine) {
    // To name a node that joins during the removal would say that it was found idle.
    if (machine.phase != kRemoving && !standing.nodes.empty() && !Contains(standing.nodes, machine.node))
      machine.node = standing.nodes.front();
    if (standing.noticed && !machine.notice) machine.notice = now_;
    if (machine.fate == kSound && machine.notice && HasCome(*machine.notice)) {
      options_.log(false, fmt::format("machine {} has had notice from its cloud", name));
      machine.fate = kNoticed;
    }
    if (machine.fate == kNoticed && HasCome(machine.notice.value_or(now_) + machine.group->notice_period))
      machine.fate = kOverdue;
    if (machine.phase == kCordoned && !standing.tenant.empty()) machine.phase = kReady;
    if (machine.phase == kBooting) ReviewBooting(machine, standing);
    if (machine.phase == kReady) ReviewReady(machine, standing);
  });
}

void MachineLoop::Step(Time now) {
  now_ = now;
  wake_ = kFarFuture;
  if (cares_.empty() && lanes_.empty() && inventory_.groups().empty()) return;
  for (auto& [key, setback] : setbacks_) {
    if (setback.until == Time{} || !HasCome(setback.until)) continue;
    setback.until = {};
    inventory_.SetObstacle(key.first, key.second, "");
    has_news_ = true;
  }
  for (auto& [key, lane] : lanes_) lane.in_use = lane.busy || lane.owes_survey;
  held_ = scheduler_.engine_to_steer().HeldNodes();
  staying_.clear();
  // What is to be saved comes first, and then what has waited longest.
  std::vector<std::tuple<bool, Time, std::string>> order;
  for (const auto& [name, machine] : inventory_.machines()) {
    staying_[machine.group->name] += inventory_.Stays(machine) ? 1 : 0;
    order.emplace_back(!cares_.at(name).unsaved, cares_.at(name).not_before, name);
  }
  std::ranges::sort(order);
  for (const auto& [saved, not_before, name] : order) {
    FollowCredentials(name);
    for (bool goes_on = true; goes_on && cares_.contains(name);) {
      const Standing standing = StandingOf(inventory_.machines().at(name));
      Review(name, standing);
      goes_on = SendErrand(name, standing);
    }
  }
  for (const auto& [name, group] : inventory_.groups()) {
    if (std::string key; group->fault.empty() && !options_.simulated) LaneOf(group, key);
  }
  for (auto next = lanes_.begin(); next != lanes_.end();) {
    const auto entry = next++;
    const Lane& lane = entry->second;
    if (!lane.in_use) {
      errands_.Close(entry->first);
      lanes_.erase(entry);
    } else if (!options_.simulated && !lane.busy && HasCome(std::max(lane.survey_at, lane.not_before))) {
      SendToSurvey(entry->first);
    }
  }
}

}  // namespace berth
