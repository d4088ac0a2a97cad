#include <algorithm>

#include "notebooks/lifecycle.h"
#include "pipelines/live_status.h"
#include "scheduler/usage.h"
#include "standalone/pod_edits.h"
#include "standalone/server/access.h"

namespace berth::standalone {
namespace {

Value DescribeWait(std::string_view reason, std::string_view message) {
  return Value::Map({{"reason", reason}, {"message", message}});
}

// Only a pod's supervisor knows of a container that has exited and will be restarted.
std::string DescribePause(const std::string& pod, const runtime::Journal& journal) {
  for (const auto& [index, container] : journal.containers) {
    if (!container.pausing) continue;
    return fmt::format("a container exited with status {} after {}, and will be restarted; see `berth logs pod/{}`",
                       container.exit_code.value_or(0), Count(container.restarts, "restart"), pod);
  }
  return "";
}

void AddQueue(const Call& call, const ObjectKey& pod, Value& workload) {
  const std::string queue = call.cluster.scheduler().QueueOf(pod);
  if (!queue.empty()) workload.At("status").At("clusterQueue") = queue;
}

void AddPodStatus(const Call& call, Value& pod) {
  AddQueue(call, KeyOf(pod), pod);
  if (IsRunning(pod)) {
    const runtime::Journal journal = call.runner.ReadJournal(RunIdOf(pod));
    WriteContainerStatuses(pod, journal);
    const std::string pause = DescribePause(KeyOf(pod).name, journal);
    if (pause.empty()) return;
    pod.At("status").At("waiting") = DescribeWait("Backoff", pause);
    SetCondition(pod, "Ready", false, "Backoff");
  } else if (const auto wait = call.cluster.scheduler().Explain(KeyOf(pod))) {
    pod.At("status").At("waiting") = DescribeWait(ReasonName(wait->reason), wait->message);
    SetCondition(pod, "PodScheduled", false, ReasonName(wait->reason), wait->message);
  }
}

void DiscountPausingPods(const Call& call, const OwnedPods& owned_pods, Value& deployment) {
  for (const auto& [name, pod] : owned_pods.pods) {
    const std::string pause = pod.running && !pod.leaving ? DescribePause(name, call.runner.ReadJournal(pod.uid)) : "";
    if (pause.empty()) continue;
    Value& status = deployment.At("status");
    status.At("waiting") = DescribeWait("Backoff", pause);
    for (const char* count : {"readyReplicas", "availableReplicas"}) status.At(count) = status[count].AsInt() - 1;
    SetCondition(deployment, "Available", false, "Backoff");
  }
}

void AddOwnerStatus(const Call& call, Value& owner) {
  const OwnedPods* owned_pods = call.cluster.owners().Find(UidOf(owner));
  if (owned_pods == nullptr) return;
  if (!owned_pods->pods.empty()) AddQueue(call, {"Pod", owned_pods->owner.ns, owned_pods->pods.begin()->first}, owner);
  const auto evicted = std::ranges::find_if(owned_pods->pods, [](const auto& entry) { return entry.second.evicted; });
  if (const auto pod = evicted == owned_pods->pods.end()
                           ? std::nullopt
                           : call.store.Get({"Pod", owned_pods->owner.ns, evicted->first})) {
    if (const Value* cause = FindCondition(*pod, kDisrupted)) owner.At("status").At("evicting") = (*cause)["message"];
  }
  if (owned_pods->owner.kind == "Deployment") DiscountPausingPods(call, *owned_pods, owner);
  const auto waiting = std::ranges::find_if(owned_pods->pods, [](const auto& entry) { return !entry.second.running; });
  const Time retry = ParseTime(owner["status"]["backoff"]["until"].text()).value_or(call.now);
  if (waiting != owned_pods->pods.end()) {
    const auto wait = call.cluster.scheduler().Explain({"Pod", owned_pods->owner.ns, waiting->first});
    if (wait) owner.At("status").At("waiting") = DescribeWait(ReasonName(wait->reason), wait->message);
  } else if (retry > call.now) {
    owner.At("status").At("waiting") =
        DescribeWait("Backoff", fmt::format("{}; the next starts in {}", owner["status"]["backoff"]["cause"].text(),
                                            FormatDuration(std::chrono::ceil<Seconds>(retry - call.now))));
  }
}

void AddStatusOfNotebook(const Call& call, Value& notebook) {
  Value pod;
  for (Value& own : call.store.OwnedBy(UidOf(notebook))) AddPodStatus(call, pod = std::move(own));
  notebooks::AddNotebookStatus(notebook, pod);
  notebook.At("status").At("workspace") =
      call.cluster.notebook_folders().PathOfClaim(notebook, NotebookFolders::WorkspaceNameOf(notebook));
}

void AddStatusOfStep(const Call& call, Value& step) {
  if (HasFinished(step)) return;
  Value job = call.store.Get({"Job", KeyOf(step).ns, step["status"]["job"].text()}).value_or(Value());
  if (OwnerUidOf(job) != UidOf(step)) job = {};
  if (!job.is_null()) AddOwnerStatus(call, job);
  pipelines::AddStepStatus(step, job, call.now);
}

// A step's are the pods of its Jobs.
std::vector<Value> DependentsOf(const Call& call, const ObjectKey& key, const std::string& uid) {
  std::vector<Value> owned = call.store.OwnedBy(uid);
  if (key.kind != kStepKind) return owned;
  std::vector<Value> pods;
  for (const Value& job : owned) std::ranges::move(call.store.OwnedBy(UidOf(job)), std::back_inserter(pods));
  return pods;
}

// Reasons and usage change with every other job, so they are worked out when asked for and never stored.
void AddLiveStatus(const Call& call, std::vector<Value>& objects) {
  std::optional<scheduler::Usage> usage;
  std::optional<std::map<std::string, Value>> alarms;
  for (Value& object : objects) {
    const ObjectKey key = KeyOf(object);
    if (key.kind == "Pod") AddPodStatus(call, object);
    if (const std::string* warning = call.cluster.WarningOf(key)) object.At("status").At("warning") = *warning;
    if (key.kind == "Job" || key.kind == "Deployment") AddOwnerStatus(call, object);
    if (key.kind == "Notebook") AddStatusOfNotebook(call, object);
    if (key.kind == kStepKind) AddStatusOfStep(call, object);
    if (key.kind == kRunKind && !IsOver(object))
      pipelines::AddRunStatus(object, call.store.OwnedBy(UidOf(object)),
                              [&](Value& step) { AddStatusOfStep(call, step); });
    if (const std::string folder = CheckpointFolders::PathOf(call.cluster.host().checkpoints, object);
        key.kind == "Job" && !ListFolder(folder).value_or(Strings{}).empty())
      object.At("status").At("checkpoints") = folder;
    if (key.kind == "Alarm") {
      if (!alarms) alarms = call.cluster.monitor().AlarmStatuses(call.now);
      object.At("status") = (*alarms)[key.name];
      if (!call.caller.is_admin) alarms::HideDestinations(object);
    }
    if (key.kind == "NodeGroup") object.At("status") = call.cluster.scheduler().inventory().StatusOf(key.name);
    if (key.kind == "LocalQueue") {
      const double use = call.cluster.scheduler().engine().PastUseOf(key.ns, key.name);
      object.At("status").At("fairSharing").At("pastUse") = Value::Number(fmt::format("{:.2f}", use));
    }
    if (key.kind != "ClusterQueue" && key.kind != "Node") continue;
    if (!usage) usage.emplace(call.cluster.scheduler().engine());
    if (key.kind == "Node") {
      object.At("status").At("allocated") = usage->OfNode(key.name);
    } else {
      object.At("status") = usage->OfQueue(key.name);
    }
  }
}

}  // namespace

Result<Value> Get(const Call& call) {
  std::vector<Value> objects = BERTH_TRY(Select(call));
  AddLiveStatus(call, objects);
  Value reply = Value::Map();
  reply.At("items") = Value::List(std::move(objects));
  return reply;
}

Result<Value> Snapshot(const Call& call) {
  const ObjectKey key = RequestedKey(call.request);
  std::string uid = call.request["uid"].text();
  std::vector<Value> objects;
  // With a uid, the caller has seen the object, and wants to hear of it being gone. A node has no uid.
  const bool is_gone =
      key.kind == "Node" ? !Exists(call, key) : !uid.empty() && UidOf(call.store.Get(key).value_or(Value())) != uid;
  if (!is_gone) uid = UidOf(objects.emplace_back(BERTH_TRY(Fetch(call, key))));
  std::vector<Value> pods;
  if (call.request["pods"].IsTrue()) pods = DependentsOf(call, key, uid);
  std::erase_if(pods, [&](const Value& pod) { return !MaySee(call.caller, pod); });
  AddLiveStatus(call, objects);
  AddLiveStatus(call, pods);
  Value reply = Value::Map({{"object", objects.empty() ? Value() : objects.front()}});
  reply.At("pods") = Value::List(std::move(pods));
  return reply;
}

Result<Fd> OpenLog(const Call& call) {
  const Value pod = BERTH_TRY(Fetch(call, {"Pod", call.request["namespace"].text(), call.request["name"].text()}));
  const std::int64_t run = call.request["run"].AsInt();
  if (run < 0 || run >= CountRuns(pod)) return Fail("{} has not started", KeyOf(pod).Title());
  return call.runner.OpenLog(RunIdOf(pod, run));
}

Result<std::string> StartExec(const Call& call, const std::vector<Fd>& streams) {
  static std::int64_t count = 0;
  const Value pod = BERTH_TRY(Fetch(call, {"Pod", call.request["namespace"].text(), call.request["name"].text()}));
  if (!IsRunning(pod)) return Fail("{} is not running", KeyOf(pod).Title());
  const PodOnNode place = BERTH_TRY(call.cluster.Locate(pod));
  runtime::Launch launch = BERTH_TRY(PlanExec(place, call.request["container"].text(),
                                              call.request["command"].AsStrings(), call.request["term"].text()));
  launch.id += fmt::format("-exec-{}", ++count);
  BERTH_TRY(call.runner.Exec(RunIdOf(pod), launch, streams));
  return launch.id;
}

}  // namespace berth::standalone
