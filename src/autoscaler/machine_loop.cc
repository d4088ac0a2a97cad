#include "autoscaler/machine_loop.h"

#include <algorithm>

#include "document/json.h"

namespace berth::autoscaler {
namespace {

using enum manifest::GpuMachine::Phase;
using enum manifest::GpuMachine::Fate;

// In multiples of Options::poll.
constexpr int kNodeMayReturn = 24;

bool OffersGpus(const Node& node) {
  return std::ranges::any_of(node.allocatable,
                             [](const auto& entry) { return entry.second > 0 && IsGpuResource(entry.first); });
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

MachineLoop::Worker& MachineLoop::WorkerOf(const std::shared_ptr<const manifest::NodeGroup>& group, std::string& key) {
  if (key.empty()) key = group->name + ToJson(group->spec["provider"]);
  Worker& worker = workers_.try_emplace(key, cloud::CloudAccount{group, inventory_.owner}).first->second;
  worker.in_use = true;
  return worker;
}

bool MachineLoop::IsWorkerBusy(const MachineState& tracked) const {
  return workers_.contains(tracked.worker) && workers_.at(tracked.worker).busy;
}

void MachineLoop::Add(manifest::GpuMachine machine, MachineState tracked) {
  tracked_[machine.name] = std::move(tracked);
  scheduler_.RefreshNodes(inventory_.SetMachine(std::move(machine)));
  changed_ = true;
  wake_ = now_;
}

void MachineLoop::Edit(const std::string& name, const std::function<void(manifest::GpuMachine&)>& edit) {
  manifest::GpuMachine machine = inventory_.machines().at(name);
  edit(machine);
  const manifest::GpuMachine& old = inventory_.machines().at(name);
  if (machine == old) return;
  MachineState& tracked = tracked_.at(name);
  tracked.unsaved = changed_ = true;
  if (machine.phase != old.phase) {
    wake_ = now_;
    if (machine.phase != kCordoned) tracked.not_before = now_;
    tracked.missing_since = tracked.removing_since = std::nullopt;
  }
  scheduler_.RefreshNodes(inventory_.SetMachine(std::move(machine)));
}

// Copies a node group's new credentials to its machine, so that the machine can still be deleted.
void MachineLoop::FollowCredentials(const std::string& name) {
  const manifest::NodeGroup& own = *inventory_.machines().at(name).group;
  const auto found = inventory_.groups().find(own.name);
  MachineState& tracked = tracked_.at(name);
  if (found == inventory_.groups().end() || IsWorkerBusy(tracked) ||
      std::exchange(tracked.compared, found->second) == found->second)
    return;
  const manifest::NodeGroup& current = *found->second;
  const auto is_same = [&](const std::string& key) { return own.provider()[key] == current.provider()[key]; };
  const Strings ways =
      Words("secret configFile profile instancePrincipal workloadIdentity credentialsFile kubeconfigSecret endpoints");
  if (!current.fault.empty() || current.cloud != own.cloud || std::ranges::all_of(ways, is_same) ||
      !std::ranges::all_of(Words("region compartmentId clusterId namespace machineDeployment"), is_same))
    return;
  manifest::NodeGroup merged = own;
  Value& settings = merged.spec.At("provider").At(own.cloud);
  for (const std::string& key : ways) {
    if (current.provider()[key].is_null()) {
      settings.Erase(key);
    } else {
      settings.At(key) = current.provider()[key];
    }
  }
  tracked.worker.clear();
  Edit(name, [&](manifest::GpuMachine& machine) {
    machine.group = std::make_shared<const manifest::NodeGroup>(std::move(merged));
  });
}

void MachineLoop::Observe(const std::string& name, const Value* record) {
  if (record == nullptr ? forgotten_.erase(name) > 0 : forgotten_.contains(name)) return;
  if (!tracked_.contains(name)) {
    if (record != nullptr) Add(manifest::ReadGpuMachine(*record), {.deleting = IsBeingDeleted(*record)});
    return;
  }
  MachineState& tracked = tracked_.at(name);
  if (record == nullptr && tracked.deleting && !tracked.removed) {
    options_.log(true,
                 fmt::format("the record of machine {} was removed by force; the machine itself may be left", name));
    tracked.unordered = tracked.removed = true;
  }
  tracked.deleting |= record != nullptr && IsBeingDeleted(*record);
  const auto notice = record != nullptr ? ParseTime(AnnotationOf(*record, manifest::kNoticeAnnotation)) : std::nullopt;
  Edit(name, [&](manifest::GpuMachine& machine) {
    machine.unwanted |= record == nullptr || tracked.deleting;
    if (!machine.notice) machine.notice = notice;
  });
  tracked.unsaved |= record == nullptr;
  if (tracked.unsaved) wake_ = now_;
}

void MachineLoop::Order(const engine::Plan& plan, Time now) {
  now_ = now;
  const std::set<std::string> abandoned(plan.abandoned.begin(), plan.abandoned.end());
  for (auto& [name, tracked] : tracked_) {
    if (abandoned.contains(name) == tracked.abandoned_since.has_value()) continue;
    tracked.abandoned_since = abandoned.contains(name) ? std::optional(now) : std::nullopt;
    wake_ = now;
  }
  for (const auto& [group_name, domain, count, workload, title] : plan.purchases) {
    const std::shared_ptr<const manifest::NodeGroup> group = inventory_.groups().at(group_name);
    options_.log(false, fmt::format("buying {} of group {}{} for {}", Count(count, "node"), group_name,
                                    domain.empty() ? "" : " in " + domain, title.empty() ? "its minNodes" : title));
    std::string batch;
    for (std::int64_t made = 0; made < count;) {
      const std::string name = cloud::MakeMachineName(
          group_name, fmt::format("{} {} {}", inventory_.owner, now.time_since_epoch().count(), ++orders_));
      if (tracked_.contains(name) || forgotten_.contains(name) || scheduler_.fleet().Find(name) != nullptr) continue;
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

MachineLoop::NodeSummary MachineLoop::SummarizeNodes(const manifest::GpuMachine& machine) const {
  NodeSummary summary{inventory_.NodesOf(machine)};
  for (const std::string& name : summary.nodes) {
    if (summary.blocking_pod.empty()) summary.blocking_pod = scheduler_.FindBlockingPod(name);
    summary.kept |= inventory_.IsKept(name);
    summary.noticed |= std::ranges::any_of(machine.group->notice_signs,
                                           [&](const std::string& sign) { return inventory_.Shows(name, sign); });
    const engine::NodeState* state = scheduler_.fleet().Find(name);
    if (state == nullptr) continue;
    const bool is_first = name == summary.nodes.front();
    summary.ready |= HasJoined(*state->node, machine.group->node);
    summary.has_work |= scheduler_.fleet().HasGpusInUse(*state);
    summary.lost = (is_first || summary.lost) && state->node->lost;
    summary.departing = (is_first || summary.departing) && !state->node->departure.empty();
  }
  return summary;
}

void MachineLoop::BackOff(const manifest::GpuMachine& machine, const std::string& what, const std::string& why,
                          std::int64_t spares) {
  ZoneBackoff& backoff = backoffs_[{machine.group->name, machine.domain}];
  backoff.NoteFailure(now_, options_.poll);
  const std::string text =
      fmt::format("{}{} ({}), and is tried again at {}", what, machine.domain.empty() ? "" : " in " + machine.domain,
                  why, FormatTime(backoff.until));
  inventory_.SetObstacle(machine.group->name, machine.domain, text, backoff.spares = spares);
  options_.log(true, fmt::format("node group {} {}", machine.group->name, text));
  changed_ = true;
  HasCome(backoff.until);
}

std::int64_t MachineLoop::CountSold(const manifest::GpuMachine& machine) const {
  return std::ranges::count_if(inventory_.machines(), [&](const auto& other) {
    return other.second.batch == machine.batch && !other.second.id.empty();
  });
}

// Abandons a machine that cannot be created, and the rest of its batch, which is useless without it.
void MachineLoop::GiveUp(const std::string& name, const cloud::CloudFault& fault) {
  const manifest::GpuMachine failed = inventory_.machines().at(name);
  const bool is_sold_out = fault.kind == cloud::CloudFault::Kind::kOutOfStock;
  // Orders up to the number already created stay allowed. That is unknown if the cloud accepts orders and fails later.
  BackOff(failed, is_sold_out ? "is out of stock" : "cannot buy", fault.message,
          is_sold_out && failed.id.empty() ? CountSold(failed) : 0);
  for (auto& [other, tracked] : tracked_) {
    const manifest::GpuMachine& machine = inventory_.machines().at(other);
    if (machine.batch != failed.batch || (machine.phase != kBooting && !tracked.fresh)) continue;
    Edit(other, [&](manifest::GpuMachine& same) {
      same.unwanted = true;
      same.message = same.name == name ? fault.message : fmt::format("its gang did not get {}", name);
    });
  }
}

void MachineLoop::ReviewBooting(manifest::GpuMachine& machine, const NodeSummary& summary) {
  bool is_wanted = inventory_.Stays(machine);
  const MachineState& tracked = tracked_.at(machine.name);
  // One poll period lets a job that is submitted again take the machine over.
  if (is_wanted && summary.nodes.empty() && tracked.abandoned_since &&
      HasCome(*tracked.abandoned_since + options_.poll) &&
      staying_[machine.group->name] > inventory_.groups().at(machine.group->name)->least) {
    options_.log(false, fmt::format("giving back machine {}, since no job waits for it", machine.name));
    --staying_[machine.group->name];
    machine.unwanted = true;
    is_wanted = false;
  }
  // Waits until the nodes match the machine other than by node name, which only links them while it is Booting.
  manifest::GpuMachine nameless = machine;
  nameless.node.clear();
  if (inventory_.NodesOf(nameless) != summary.nodes) return;
  if (is_wanted && tracked.running && summary.ready && tracked.synced) {
    options_.log(false, fmt::format("machine {} has joined as node {}, after {}", machine.name, machine.node,
                                    FormatDuration(now_ - machine.ordered)));
    inventory_.NoteBoot(machine.group->name, now_ - machine.ordered);
    if (const auto backoff = backoffs_.find({machine.group->name, machine.domain});
        backoff != backoffs_.end() && backoff->second.until <= now_ && CountSold(machine) > backoff->second.spares)
      backoff->second = {};
    machine.phase = kReady;
    machine.message.clear();
    return;
  }
  if (is_wanted && !HasCome(machine.ordered + machine.group->boot_timeout)) return;
  if (is_wanted) {
    const char* lack = !tracked.running        ? "was not running"
                       : summary.nodes.empty() ? "had not joined"
                                               : "was not ready, or offered no GPU,";
    machine.message =
        fmt::format("machine {} {} after {}{}", machine.name, lack, FormatDuration(machine.group->boot_timeout),
                    machine.message.empty() ? "" : "; " + machine.message);
    BackOff(machine, "has let a job down", machine.message);
    if (tracked.billed) inventory_.NoteFailedJoin(machine, now_);
    if (inventory_.HasStopped(machine.group->name))
      options_.log(true, fmt::format("node group {} has stopped buying; its status says why", machine.group->name));
  }
  if (machine.fate != kSound && !machine.unwanted)
    BackOff(machine, "has let a job down", fmt::format("machine {} was taken back before it was ready", machine.name));
  machine.unwanted = true;
  machine.phase = summary.nodes.empty() ? kRemoving : kReady;
}

// Has the engine move the pods off a machine that has been almost empty for its group's idle time.
void MachineLoop::ReviewSparse(const manifest::GpuMachine& machine, const NodeSummary& summary, bool is_held) {
  std::optional<Time>& since = tracked_.at(machine.name).sparse_since;
  const manifest::NodeGroup* group =
      inventory_.Stays(machine) ? inventory_.groups().at(machine.group->name).get() : nullptr;
  const bool is_sparse = group != nullptr && group->fault.empty() && staying_[group->name] > group->least && !is_held &&
                         !summary.kept && summary.nodes.size() == 1 && scheduler_.MayEmpty(summary.nodes.front());
  since = is_sparse ? std::optional(since.value_or(now_)) : std::nullopt;
  if (!is_sparse) return;
  const Duration period = std::max<Duration>(group->idle_time, options_.poll);
  if (!HasCome(*since + period)) return;
  scheduler_.ProposeEmptying(summary.nodes.front());
  changed_ = true;
  since = now_;
  HasCome(now_ + period);
}

void MachineLoop::ReviewReady(manifest::GpuMachine& machine, const NodeSummary& summary) {
  MachineState& tracked = tracked_.at(machine.name);
  const bool is_held =
      std::ranges::any_of(summary.nodes, [&](const std::string& node) { return held_.contains(node); });
  const bool is_idle = summary.blocking_pod.empty() && !is_held;
  tracked.fresh &= !summary.has_work;
  tracked.idle_since = is_idle ? std::optional(tracked.idle_since.value_or(now_)) : std::nullopt;
  tracked.missing_since = summary.nodes.empty() ? std::optional(tracked.missing_since.value_or(now_)) : std::nullopt;
  inventory_.SetUnused(machine.name,
                       tracked.fresh && summary.blocking_pod.empty() && summary.ready && !summary.departing);
  ReviewSparse(machine, summary, is_held);
  if (machine.fate == kDead) machine.phase = kRemoving;
  if (machine.fate == kDead || !is_idle || summary.kept) return;

  const bool stays = inventory_.Stays(machine);
  const manifest::NodeGroup& group = stays ? *inventory_.groups().at(machine.group->name) : *machine.group;
  std::int64_t& staying = staying_[group.name];
  const bool is_useless = !stays || summary.departing || (group.fault.empty() && staying > group.most) ||
                          (tracked.missing_since && HasCome(*tracked.missing_since + kNodeMayReturn * options_.poll));
  const manifest::NodeGroup& terms = group.fault.empty() ? group : *machine.group;
  const bool is_needed = staying <= terms.least && !inventory_.IsOutdated(machine);
  if (!is_useless && (is_needed || !HasCome(*tracked.idle_since + terms.idle_time))) return;
  staying -= stays ? 1 : 0;
  machine.phase = kCordoned;
}

void MachineLoop::Review(const std::string& name, const NodeSummary& summary) {
  Edit(name, [&](manifest::GpuMachine& machine) {
    // A pod may start on a node before the cloud has said whose that is. The machine then goes as any unwanted one.
    if (machine.phase == kRemoving && machine.fate == kSound && !summary.blocking_pod.empty() &&
        !Contains(summary.nodes, machine.node) && !IsWorkerBusy(tracked_.at(name))) {
      options_.log(false, fmt::format("keeping machine {} while pod {} runs on it", name, summary.blocking_pod));
      machine.unwanted = true;
      machine.message.clear();
      machine.phase = kReady;
    }
    // A node that joins during removal is not recorded, since that would imply it was checked and found idle.
    if (machine.phase != kRemoving && !summary.nodes.empty() && !Contains(summary.nodes, machine.node))
      machine.node = summary.nodes.front();
    if (summary.noticed && !machine.notice) machine.notice = now_;
    if (machine.fate == kSound && machine.notice && HasCome(*machine.notice)) {
      options_.log(false, fmt::format("machine {} got a termination notice from its cloud", name));
      machine.fate = kNoticed;
    }
    if (machine.fate == kNoticed && HasCome(machine.notice.value_or(now_) + machine.group->notice_period))
      machine.fate = kOverdue;
    if (machine.phase == kCordoned && !summary.blocking_pod.empty()) machine.phase = kReady;
    if (machine.phase == kBooting) ReviewBooting(machine, summary);
    if (machine.phase == kReady) ReviewReady(machine, summary);
  });
}

void MachineLoop::Step(Time now) {
  now_ = now;
  wake_ = kFarFuture;
  if (tracked_.empty() && workers_.empty() && inventory_.groups().empty()) return;
  for (auto& [key, backoff] : backoffs_) {
    if (backoff.until == Time{} || !HasCome(backoff.until)) continue;
    backoff.until = {};
    inventory_.SetObstacle(key.first, key.second, "");
    changed_ = true;
  }
  for (auto& [key, worker] : workers_) worker.in_use = worker.busy || worker.listing_due;
  held_ = scheduler_.mutable_engine().HeldNodes();
  staying_.clear();
  // Machines with unsaved changes come first, then those that have been due longest.
  std::vector<std::tuple<bool, Time, std::string>> order;
  for (const auto& [name, machine] : inventory_.machines()) {
    staying_[machine.group->name] += inventory_.Stays(machine) ? 1 : 0;
    order.emplace_back(!tracked_.at(name).unsaved, tracked_.at(name).not_before, name);
  }
  std::ranges::sort(order);
  for (const auto& [saved, not_before, name] : order) {
    FollowCredentials(name);
    for (bool goes_on = true; goes_on && tracked_.contains(name);) {
      const NodeSummary summary = SummarizeNodes(inventory_.machines().at(name));
      Review(name, summary);
      goes_on = SendTask(name, summary);
    }
  }
  for (const auto& [name, group] : inventory_.groups()) {
    if (std::string key; group->fault.empty() && !options_.simulated) WorkerOf(group, key);
  }
  for (auto next = workers_.begin(); next != workers_.end();) {
    const auto entry = next++;
    const Worker& worker = entry->second;
    if (!worker.in_use) {
      work_queue_.Close(entry->first);
      workers_.erase(entry);
    } else if (!options_.simulated && !worker.busy && HasCome(std::max(worker.survey_at, worker.not_before))) {
      SendToSurvey(entry->first);
    }
  }
}

}  // namespace berth::autoscaler
