// The half of MachineLoop that acts.
#include <algorithm>

#include "control/machines/machine_loop.h"
#include "manifest/metadata.h"

namespace berth {
namespace {

using enum GpuMachine::Phase;
using State = CloudInstance::State;

// In polls.
constexpr int kSurveyEvery = 12;
constexpr int kLongestPause = 12;
constexpr int kUnseenFor = 120;  // By then a listing would show a machine that an order without a reply has made.

Duration PauseAfter(int failures, Duration poll) {
  return std::min(poll * (1 << std::min(failures, 10)) / 4, poll * kLongestPause);
}

template <class T>
CloudResult<T> Passing(Result<T> result) {
  return std::move(result).map_error(
      [](Error error) { return CloudFault(CloudFault::Kind::kTransient, std::move(error.message)); });
}

}  // namespace

// `work` gives a CloudResult, and `then` takes that.
template <class Work, class Then>
void MachineLoop::Send(const std::string& name, Work work, Then then, bool only_saves) {
  const std::string key = cares_.at(name).lane;
  Lane& lane = lanes_.at(key);
  lane.busy = true;
  errands_.Run(key, lane.account,
               [=, this, work = std::move(work), then = std::move(then), machine = inventory_.machines().at(name)](
                   Depot& depot, Provider& cloud) {
                 return [=, this, result = work(machine, depot, cloud)] {
                   lanes_.at(key).busy = false;
                   wake_ = now_;
                   if (result && !only_saves) NoteSuccess(name);
                   then(result);
                 };
               });
}

void MachineLoop::NoteSuccess(const std::string& name) {
  Care& care = cares_.at(name);
  lanes_.at(care.lane).failures = 0;
  if (std::exchange(care.failures, 0) > 1) Edit(name, [](GpuMachine& machine) { machine.message.clear(); });
}

void MachineLoop::Retry(const std::string& name, const CloudFault& fault) {
  Care& care = cares_.at(name);
  Lane& lane = lanes_.at(care.lane);
  care.not_before = now_ + PauseAfter(++care.failures, options_.poll);
  if (fault.kind == CloudFault::Kind::kTransient)
    lane.not_before = now_ + PauseAfter(++lane.failures, options_.poll) / 2;
  if (care.failures == 1) options_.log(true, fmt::format("machine {}: {}; trying again", name, fault.message));
  // One alone is not worth a write.
  if (care.failures == 2) Edit(name, [&](GpuMachine& machine) { machine.message = fault.message; });
}

// Says whether there may be more to do for it at once.
bool MachineLoop::SendErrand(const std::string& name, const Standing& standing) {
  const GpuMachine& machine = inventory_.machines().at(name);
  Care& care = cares_.at(name);
  const Lane& lane = LaneOf(machine.group, care.lane);
  const bool is_due = HasCome(care.not_before);
  if (lane.busy || !HasCome(lane.not_before) || (!is_due && (!care.unsaved || care.failures > 0))) return false;
  if (care.unordered && !options_.simulated && lane.survey_at == Time{}) return false;  // What exists may be enough.
  const bool cordoned = machine.phase >= kCordoned;
  if (care.removed || (care.unordered && machine.phase == kRemoving)) {
    SendToForget(name, care.unordered ? Strings{} : standing.nodes);
  } else if (care.unsaved) {
    SendToSave(name);
  } else if (machine.phase != kRemoving && !standing.nodes.empty() &&
             care.dressed != std::pair(standing.nodes, cordoned)) {
    SendToDress(name, standing.nodes, cordoned);
  } else if (machine.phase == kBooting && !care.running) {
    SendToBring(name);
  } else if (machine.phase == kCordoned) {
    SendToCheck(name, standing);
  } else if (machine.phase == kRemoving && (standing.tenant.empty() || machine.fate == GpuMachine::Fate::kDead)) {
    SendToRemove(name, standing.ready && !standing.lost);
  } else {
    return false;
  }
  return !lane.busy;
}

void MachineLoop::SendToSave(const std::string& name) {
  cares_.at(name).unsaved = false;
  Send(
      name, [](const GpuMachine& machine, Depot& depot, Provider& /*cloud*/) { return Passing(depot.Save(machine)); },
      [=, this](const CloudResult<void>& saved) {
        if (saved) return;
        cares_.at(name).unsaved = true;
        Retry(name, saved.error());
      },
      true);
}

void MachineLoop::SendToBring(const std::string& name) {
  const bool is_first = std::exchange(cares_.at(name).unordered, false);
  Send(
      name, [](const GpuMachine& machine, Depot& /*depot*/, Provider& cloud) { return cloud.Bring(machine); },
      [=, this](const CloudResult<CloudInstance>& seen) {
        Care& care = cares_.at(name);
        if (!seen && seen.error().kind == CloudFault::Kind::kTransient) {
          care.unordered = is_first && !seen.error().follows_order;
          return Retry(name, seen.error());
        }
        if (!seen) {
          care.unordered = inventory_.machines().at(name).id.empty() && (is_first || seen.error().made_nothing);
          return GiveUp(name, seen.error());
        }
        care.running = seen->state == State::kRunning;
        if (!care.running) care.not_before = seen->due.value_or(now_ + options_.poll);
        Edit(name, [&](GpuMachine& machine) {
          if (!seen->id.empty()) machine.id = seen->id;
          // It may have been given up meanwhile. To name its node then would say that this was found idle.
          if (!seen->node.empty() && machine.phase == kBooting) machine.node = seen->node;
          if (!machine.notice) machine.notice = seen->notice;
          if (seen->state == State::kGone) machine.fate = GpuMachine::Fate::kDead;
          machine.operation = seen->operation;
        });
        if (seen->state == State::kGone)
          GiveUp(name, {CloudFault::Kind::kDenied, fmt::format("machine {} was ended as it booted", name)});
      });
}

void MachineLoop::SendToDress(const std::string& name, const Strings& nodes, bool cordoned) {
  cares_.at(name).dressed.reset();
  Send(
      name,
      [=](const GpuMachine& machine, Depot& depot, Provider& /*cloud*/) -> CloudResult<void> {
        for (const std::string& node : nodes) BERTH_TRY(Passing(depot.Dress(machine, node, cordoned)));
        return {};
      },
      [=, this](const CloudResult<void>& dressed) {
        if (!dressed) return Retry(name, dressed.error());
        cares_.at(name).dressed = {nodes, cordoned};
        // Another scheduler may have chosen the node just before.
        if (cordoned && !options_.simulated) cares_.at(name).not_before = now_ + options_.poll;
      });
}

void MachineLoop::SendToCheck(const std::string& name, const Standing& standing) {
  Send(
      name,
      [=](const GpuMachine& /*machine*/, Depot& depot, Provider& /*cloud*/) -> CloudResult<std::string> {
        std::string tenants;
        for (const std::string& node : standing.nodes)
          tenants += BERTH_TRY(Passing(depot.FindTenant(node, standing.lost)));
        return tenants;
      },
      [=, this](const CloudResult<std::string>& tenant) {
        if (!tenant) return Retry(name, tenant.error());
        const Standing current = StandingOf(inventory_.machines().at(name));
        const bool is_idle = tenant->empty() && current.tenant.empty() && !current.kept;
        if (inventory_.machines().at(name).phase != kCordoned || current.nodes != standing.nodes) return;
        if (is_idle) options_.log(false, fmt::format("giving back machine {}", name));
        Edit(name, [&](GpuMachine& machine) { machine.phase = is_idle ? kRemoving : kReady; });
        cares_.at(name).idle_since.reset();
        if (!is_idle) cares_.at(name).not_before = now_ + options_.poll;
      });
}

void MachineLoop::SendToRemove(const std::string& name, bool has_live_node) {
  Send(
      name, [](const GpuMachine& machine, Depot& /*depot*/, Provider& cloud) { return cloud.Remove(machine); },
      [=, this](const CloudResult<Removal>& step) {
        if (!step) return Retry(name, step.error());
        if (step->id) return Edit(name, [&](GpuMachine& machine) { machine.id = *step->id; });
        Care& care = cares_.at(name);
        const bool is_unseen = step->state == State::kUnseen && !has_live_node;
        care.missing_since = is_unseen ? std::optional(care.missing_since.value_or(now_)) : std::nullopt;
        care.removed =
            step->state == State::kGone || (is_unseen && now_ >= *care.missing_since + kUnseenFor * options_.poll);
        if (!care.removed) care.not_before = now_ + options_.poll * (is_unseen ? kSurveyEvery : 1);
      });
}

void MachineLoop::SendToForget(const std::string& name, const Strings& nodes) {
  cares_.at(name).removed = true;
  Send(
      name,
      [=](const GpuMachine& machine, Depot& depot, Provider& /*cloud*/) {
        return Passing(depot.Forget(machine, nodes));
      },
      [=, this](const CloudResult<void>& forgotten) {
        if (!forgotten) return Retry(name, forgotten.error());
        if (const GpuMachine& machine = inventory_.machines().at(name); !machine.id.empty()) {
          options_.log(false, fmt::format("machine {} is gone", name));
          options_.on_gone(machine);
        }
        if (Lane& lane = lanes_.at(cares_.at(name).lane); !options_.simulated && !cares_.at(name).unordered) {
          lane.owes_survey = true;
          lane.survey_at = std::min(lane.survey_at, now_ + options_.poll);
        }
        forgotten_.insert(name);
        cares_.erase(name);
        inventory_.SetUnused(name, false);
        inventory_.EraseMachine(name);  // Its node keeps its marks until that is seen to be gone.
        has_news_ = true;
      });
}

void MachineLoop::SendToSurvey(const std::string& key) {
  Lane& lane = lanes_.at(key);
  lane.busy = true;
  errands_.Run(key, lane.account, [=, this](Depot& /*depot*/, Provider& cloud) {
    return [=, this, found = cloud.Survey()] {
      Lane& same = lanes_.at(key);
      same.busy = false;
      same.survey_at = now_ + kSurveyEvery * options_.poll;
      same.owes_survey &= !found && found.error().kind == CloudFault::Kind::kTransient;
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

// A machine that the listing lacks is left as it is.
void MachineLoop::TakeSurvey(const Lane& lane, const std::vector<CloudInstance>& instances) {
  const std::shared_ptr<const NodeGroup>& group = lane.account.group;
  for (const CloudInstance& seen : instances) {
    if (cares_.contains(seen.machine)) {
      Edit(seen.machine, [&](GpuMachine& machine) {
        if (seen.state == State::kGone && seen.id == machine.id && machine.phase != kRemoving)
          machine.fate = GpuMachine::Fate::kDead;
      });
      continue;
    }
    const bool is_groups = seen.group == group->name;
    const bool has_other_keeper = !is_groups && inventory_.groups().contains(seen.group);
    if (seen.state == State::kGone || has_other_keeper || !CheckNamespace(seen.machine)) continue;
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
    // The engine orders them again if this one does not make up for them.
    for (const auto& [name, care] : cares_) {
      if (care.unordered && inventory_.machines().at(name).group->name == group->name)
        Edit(name, [](GpuMachine& machine) { machine.unwanted = true; });
    }
  }
}

}  // namespace berth
