#include "client/cluster/pipeline_statuses.h"

#include <set>

#include "api/pipeline_kinds.h"
#include "client/cluster/statuses.h"
#include "kube/resources.h"
#include "pipelines/live_status.h"

namespace berth::client {
namespace {

Result<std::vector<Value>> ListLabelled(kube::Api& api, const char* kind, const ObjectKey& owner) {
  const std::string selector = fmt::format("{}={}", owner.kind == kRunKind ? kRunLabel : kStepLabel, owner.name);
  std::vector<Value> objects =
      BERTH_TRY(kube::ListAll(api, kind, {owner.ns, "labelSelector=" + net::EscapeForUrl(selector)}));
  SortByAge(objects);
  for (Value& object : objects) {
    if (object["kind"].text() == "Pod") AddPodStatus(object, SystemClock().Now());
  }
  return objects;
}

// The Jobs and pods are listed once for each run, and only if it has a step that has not ended.
Status AddStepStatuses(kube::Api& api, std::vector<Value>& steps) {
  const Time now = SystemClock().Now();
  std::set<ObjectKey> listed;
  std::map<std::string, std::vector<Value>> pods;  // Pods by their Job's uid.
  std::map<ObjectKey, Value> jobs;
  for (Value& step : steps) {
    if (HasFinished(step)) continue;
    const ObjectKey owner = steps.size() == 1 ? KeyOf(step) : OwnerOf(step).value_or(KeyOf(step));
    if (listed.insert(owner).second) {
      for (Value& pod : BERTH_TRY(ListLabelled(api, "Pod", owner))) pods[OwnerUidOf(pod)].push_back(std::move(pod));
      for (Value& job : BERTH_TRY(ListLabelled(api, "Job", owner))) jobs.emplace(KeyOf(job), job);
    }
    Value& job = jobs[{"Job", owner.ns, step["status"]["job"].text()}];
    if (!job.is_null()) AddOwnerStatus(job, pods[UidOf(job)], now);
    ExplainCreating(api, job);
    pipelines::AddStepStatus(step, job, now);
  }
  return {};
}

Result<std::vector<Value>> StepsOf(kube::Api& api, const ObjectKey& run, const std::string& uid) {
  std::vector<Value> steps = BERTH_TRY(ListLabelled(api, kStepKind, run));
  std::erase_if(steps, [&](const Value& step) { return OwnerUidOf(step) != uid; });
  return steps;
}

}  // namespace

Result<std::vector<Value>> DependentsOf(kube::Api& api, const ObjectKey& key, const std::string& uid) {
  if (key.kind == kStepKind) return ListLabelled(api, "Pod", key);
  std::vector<Value> steps = BERTH_TRY(StepsOf(api, key, uid));
  BERTH_TRY(AddStepStatuses(api, steps));
  return steps;
}

Status AddPipelineStatuses(kube::Api& api, std::vector<Value>& objects) {
  if (!objects.empty() && KeyOf(objects.front()).kind == kStepKind) return AddStepStatuses(api, objects);
  for (Value& run : objects) {
    if (IsOver(run)) continue;
    Status status;
    pipelines::AddRunStatus(run, BERTH_TRY(StepsOf(api, KeyOf(run), UidOf(run))), [&](Value& step) {
      std::vector steps{step};
      status = AddStepStatuses(api, steps);
      step = steps.front();
    });
    BERTH_TRY(status);
  }
  return {};
}

}  // namespace berth::client
