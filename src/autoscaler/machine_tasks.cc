// The part of MachineLoop that calls the clouds and the API server.
#include <algorithm>

#include "autoscaler/machine_loop.h"
#include "manifest/core/metadata.h"

namespace berth::autoscaler {
namespace {

using enum manifest::GpuMachine::Phase;
using State = cloud::CloudInstance::State;

// Durations, in multiples of Options::poll.
constexpr int kSurveyEvery = 12;
constexpr int kLongestPause = 12;
constexpr int kRemovalTakes = 240;
constexpr int kUnseenFor = 120;  // By then, a machine created by an unanswered order would show in a listing.

Duration PauseAfter(int failures, Duration poll) {
  return std::min(poll * (1 << std::min(failures, 10)) / 4, poll * kLongestPause);
}

template <class T>
cloud::CloudResult<T> AsTransient(Result<T> result) {
  return std::move(result).map_error(
      [](Error error) { return cloud::CloudFault(cloud::CloudFault::Kind::kTransient, std::move(error.message)); });
}

}  // namespace

// Runs `work` on the machine's worker, and passes its CloudResult to `then` on the loop's thread.
template <class Work, class Then>
void MachineLoop::Send(const std::string& name, Work work, Then then, bool only_saves) {
  const std::string key = tracked_.at(name).worker;
  Worker& worker = workers_.at(key);
  worker.busy = true;
  work_queue_.Run(key, worker.account,
                  [=, this, work = std::move(work), then = std::move(then), machine = inventory_.machines().at(name)](
                      MachineStore& machine_store, cloud::Provider& cloud) {
                    return [=, this, result = work(machine, machine_store, cloud)] {
                      workers_.at(key).busy = false;
                      wake_ = now_;
                      if (result && !only_saves) NoteSuccess(name);
                      then(result);
                    };
                  });
}

void MachineLoop::NoteSuccess(const std::string& name) {
  MachineState& tracked = tracked_.at(name);
  workers_.at(tracked.worker).failures = 0;
  if (std::exchange(tracked.failures, 0) > 1)
    Edit(name, [](manifest::GpuMachine& machine) { machine.message.clear(); });
}

void MachineLoop::Retry(const std::string& name, const cloud::CloudFault& fault) {
  MachineState& tracked = tracked_.at(name);
  Worker& worker = workers_.at(tracked.worker);
  tracked.not_before = now_ + PauseAfter(++tracked.failures, options_.poll);
  if (fault.kind == cloud::CloudFault::Kind::kTransient)
    worker.not_before = now_ + PauseAfter(++worker.failures, options_.poll) / 2;
  if (tracked.failures == 1) options_.log(true, fmt::format("machine {}: {}; trying again", name, fault.message));
  // A single failure is not worth a status write.
  if (tracked.failures == 2) Edit(name, [&](manifest::GpuMachine& machine) { machine.message = fault.message; });
}

// Starts the machine's next task. Returns whether another may be started right away.
bool MachineLoop::SendTask(const std::string& name, const NodeSummary& summary) {
  const manifest::GpuMachine& machine = inventory_.machines().at(name);
  MachineState& tracked = tracked_.at(name);
  const Worker& worker = WorkerOf(machine.group, tracked.worker);
  const bool is_due = HasCome(tracked.not_before);
  if (worker.busy || !HasCome(worker.not_before) || (!is_due && (!tracked.unsaved || tracked.failures > 0)))
    return false;
  if (tracked.unordered && !options_.simulated && worker.survey_at == Time{})
    return false;  // Lists instances before the first order, since existing machines may be enough.
  const bool cordoned = machine.phase >= kCordoned;
  if (tracked.removed || (tracked.unordered && machine.phase == kRemoving)) {
    SendToForget(name, tracked.unordered ? Strings{} : summary.nodes);
  } else if (tracked.unsaved) {
    SendToSave(name);
  } else if (machine.phase != kRemoving && !summary.nodes.empty() &&
             tracked.synced != std::pair(summary.nodes, cordoned)) {
    SendToSyncNode(name, summary.nodes, cordoned);
  } else if (machine.phase == kBooting && !tracked.running) {
    SendEnsureInstance(name);
  } else if (machine.phase == kCordoned) {
    SendToCheck(name, summary);
  } else if (machine.phase == kRemoving &&
             (summary.blocking_pod.empty() || machine.fate == manifest::GpuMachine::Fate::kDead)) {
    SendToRemove(name, summary.ready && !summary.lost);
  } else {
    return false;
  }
  return !worker.busy;
}

void MachineLoop::SendToSave(const std::string& name) {
  tracked_.at(name).unsaved = false;
  Send(
      name,
      [](const manifest::GpuMachine& machine, MachineStore& machine_store, cloud::Provider& /*cloud*/) {
        return AsTransient(machine_store.Save(machine));
      },
      [=, this](const cloud::CloudResult<void>& saved) {
        if (saved) return;
        tracked_.at(name).unsaved = true;
        Retry(name, saved.error());
      },
      true);
}

void MachineLoop::SendEnsureInstance(const std::string& name) {
  const bool is_first = std::exchange(tracked_.at(name).unordered, false);
  Send(
      name,
      [](const manifest::GpuMachine& machine, MachineStore& /*store*/, cloud::Provider& cloud) {
        return cloud.EnsureInstance(machine);
      },
      [=, this](const cloud::CloudResult<cloud::CloudInstance>& seen) {
        MachineState& tracked = tracked_.at(name);
        if (!seen && seen.error().kind == cloud::CloudFault::Kind::kTransient) {
          tracked.unordered = is_first && !seen.error().follows_order;
          return Retry(name, seen.error());
        }
        if (!seen) {
          tracked.unordered = inventory_.machines().at(name).id.empty() && (is_first || seen.error().made_nothing);
          return GiveUp(name, seen.error());
        }
        tracked.running = seen->state == State::kRunning;
        tracked.billed |= !seen->id.empty() && seen->is_billed;
        if (!tracked.running) tracked.not_before = seen->due.value_or(now_ + options_.poll);
        Edit(name, [&](manifest::GpuMachine& machine) {
          if (!seen->id.empty()) machine.id = seen->id;
          // The machine may have been abandoned meanwhile. Recording its node then would imply it was found idle.
          if (!seen->node.empty() && machine.phase == kBooting) machine.node = seen->node;
          if (!machine.notice) machine.notice = seen->notice;
          if (seen->state == State::kGone) machine.fate = manifest::GpuMachine::Fate::kDead;
          machine.operation = seen->operation;
        });
        if (seen->state == State::kGone)
          GiveUp(name, {cloud::CloudFault::Kind::kDenied, fmt::format("machine {} was ended as it booted", name)});
      });
}

void MachineLoop::SendToSyncNode(const std::string& name, const Strings& nodes, bool cordoned) {
  tracked_.at(name).synced.reset();
  Send(
      name,
      [=](const manifest::GpuMachine& machine, MachineStore& machine_store,
          cloud::Provider& /*cloud*/) -> cloud::CloudResult<void> {
        for (const std::string& node : nodes)
          BERTH_TRY(AsTransient(machine_store.SyncNodeMetadata(machine, node, cordoned)));
        return {};
      },
      [=, this](const cloud::CloudResult<void>& synced) {
        if (!synced) return Retry(name, synced.error());
        tracked_.at(name).synced = {nodes, cordoned};
        // Waits one poll, since another scheduler may have chosen the node just before the cordon.
        if (cordoned && !options_.simulated) tracked_.at(name).not_before = now_ + options_.poll;
      });
}

void MachineLoop::SendToCheck(const std::string& name, const NodeSummary& summary) {
  Send(
      name,
      [=](const manifest::GpuMachine& /*machine*/, MachineStore& machine_store,
          cloud::Provider& /*cloud*/) -> cloud::CloudResult<std::string> {
        std::string blocking_pods;
        for (const std::string& node : summary.nodes)
          blocking_pods += BERTH_TRY(AsTransient(machine_store.FindBlockingPod(node, summary.lost)));
        return blocking_pods;
      },
      [=, this](const cloud::CloudResult<std::string>& blocking_pod) {
        if (!blocking_pod) return Retry(name, blocking_pod.error());
        const NodeSummary current = SummarizeNodes(inventory_.machines().at(name));
        const bool is_idle = blocking_pod->empty() && current.blocking_pod.empty() && !current.kept;
        if (inventory_.machines().at(name).phase != kCordoned || current.nodes != summary.nodes) return;
        if (is_idle) options_.log(false, fmt::format("giving back machine {}", name));
        Edit(name, [&](manifest::GpuMachine& machine) { machine.phase = is_idle ? kRemoving : kReady; });
        tracked_.at(name).idle_since.reset();
        if (!is_idle) tracked_.at(name).not_before = now_ + options_.poll;
      });
}

void MachineLoop::SendToRemove(const std::string& name, bool has_live_node) {
  Send(
      name,
      [](const manifest::GpuMachine& machine, MachineStore& /*store*/, cloud::Provider& cloud) {
        return cloud.Remove(machine);
      },
      [=, this](const cloud::CloudResult<cloud::Removal>& step) {
        if (!step) return Retry(name, step.error());
        if (step->id) return Edit(name, [&](manifest::GpuMachine& machine) { machine.id = *step->id; });
        MachineState& tracked = tracked_.at(name);
        const bool is_unseen = step->state == State::kUnseen && !has_live_node;
        tracked.missing_since = is_unseen ? std::optional(tracked.missing_since.value_or(now_)) : std::nullopt;
        tracked.removed =
            step->state == State::kGone || (is_unseen && now_ >= *tracked.missing_since + kUnseenFor * options_.poll);
        if (tracked.removed) return;
        tracked.not_before = now_ + options_.poll * (is_unseen ? kSurveyEvery : 1);
        tracked.removing_since = tracked.removing_since.value_or(now_);
        if (now_ < *tracked.removing_since + kRemovalTakes * options_.poll) return;
        Edit(name, [&](manifest::GpuMachine& machine) {
          if (machine.message.starts_with(manifest::kOverdueRemoval)) return;
          machine.message =
              fmt::format("{} {} after its removal began, and may still be billed; look at it in its cloud",
                          manifest::kOverdueRemoval, FormatDuration(kRemovalTakes * options_.poll));
          options_.log(true, fmt::format("machine {} {}", name, machine.message));
        });
      });
}

void MachineLoop::SendToForget(const std::string& name, const Strings& nodes) {
  constexpr int kNetworkTries = 5;
  tracked_.at(name).removed = true;
  const manifest::GpuMachine& own = inventory_.machines().at(name);
  const auto shares_network = [&](const auto& entry) {
    return entry.second.group->name == own.group->name && entry.second.domain == own.domain;
  };
  const bool ends_network = own.group->has_rdma && std::ranges::count_if(inventory_.machines(), shares_network) == 1;
  const bool may_retry = tracked_.at(name).failures < kNetworkTries;
  Send(
      name,
      // An empty network costs nothing, so one that cannot be removed does not keep the record. Returns why it is left.
      [=](const manifest::GpuMachine& machine, MachineStore& machine_store,
          cloud::Provider& cloud) -> cloud::CloudResult<std::string> {
        const auto removed = ends_network ? cloud.RemoveNetwork(machine) : cloud::CloudResult<void>();
        if (!removed && may_retry && removed.error().kind == cloud::CloudFault::Kind::kTransient)
          return tl::unexpected(removed.error());
        BERTH_TRY(AsTransient(machine_store.Forget(machine, nodes)));
        return removed ? "" : removed.error().message;
      },
      [=, this](const cloud::CloudResult<std::string>& left) {
        if (!left) return Retry(name, left.error());
        if (!left->empty()) options_.log(true, fmt::format("the network of machine {} is left: {}", name, *left));
        if (const manifest::GpuMachine& machine = inventory_.machines().at(name); !machine.id.empty()) {
          options_.log(false, fmt::format("machine {} is gone", name));
          options_.on_gone(machine);
        }
        if (Worker& worker = workers_.at(tracked_.at(name).worker);
            !options_.simulated && !tracked_.at(name).unordered) {
          worker.listing_due = true;
          worker.survey_at = std::min(worker.survey_at, now_ + options_.poll);
        }
        forgotten_.insert(name);
        tracked_.erase(name);
        inventory_.SetUnused(name, false);
        inventory_.EraseMachine(name);  // Its node stays marked until the node's deletion is observed.
        changed_ = true;
      });
}

void MachineLoop::SendToSurvey(const std::string& key) {
  Worker& worker = workers_.at(key);
  worker.busy = true;
  work_queue_.Run(key, worker.account, [=, this](MachineStore& /*store*/, cloud::Provider& cloud) {
    return [=, this, found = cloud.ListInstances()] {
      Worker& same = workers_.at(key);
      same.busy = false;
      same.survey_at = now_ + kSurveyEvery * options_.poll;
      same.listing_due &= !found && found.error().kind == cloud::CloudFault::Kind::kTransient;
      wake_ = now_;
      const std::string& group = same.account.group->name;
      if (found) {
        inventory_.complaints.erase(group);
        return TakeSurvey(same, *found);
      }
      if (std::exchange(inventory_.complaints[group], found.error().message) != found.error().message)
        options_.log(true, fmt::format("cannot list the machines of group {}: {}", group, found.error().message));
    };
  });
}

// Applies a cloud listing: notes terminated machines and adopts unknown ones. Unlisted machines are left alone.
void MachineLoop::TakeSurvey(const Worker& worker, const std::vector<cloud::CloudInstance>& instances) {
  const std::shared_ptr<const manifest::NodeGroup>& group = worker.account.group;
  for (const cloud::CloudInstance& seen : instances) {
    if (tracked_.contains(seen.machine)) {
      Edit(seen.machine, [&](manifest::GpuMachine& machine) {
        if (seen.state == State::kGone && seen.id == machine.id && machine.phase != kRemoving)
          machine.fate = manifest::GpuMachine::Fate::kDead;
      });
      continue;
    }
    const bool is_groups = seen.group == group->name;
    const bool has_other_owner = !is_groups && inventory_.groups().contains(seen.group);
    if (seen.state == State::kGone || has_other_owner || !manifest::CheckNamespace(seen.machine)) continue;
    options_.log(true,
                 fmt::format("machine {} has this cluster's tag and had no record; it is taken in", seen.machine));
    forgotten_.erase(seen.machine);
    Add({.name = seen.machine,
         .group = group,
         .domain = seen.domain.empty() ? group->domains.front() : seen.domain,
         .batch = seen.machine,
         .ordered = now_,
         .price = group->price,
         .id = seen.id,
         .node = seen.node,
         .unwanted = !is_groups},
        {.unsaved = true});
    // Cancels the group's unsent orders. The engine orders again if the adopted machine is not enough.
    for (const auto& [name, tracked] : tracked_) {
      if (tracked.unordered && inventory_.machines().at(name).group->name == group->name)
        Edit(name, [](manifest::GpuMachine& machine) { machine.unwanted = true; });
    }
  }
}

}  // namespace berth::autoscaler
