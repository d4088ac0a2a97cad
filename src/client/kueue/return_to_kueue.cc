// The queues are held while the work is handed over, so that neither scheduler starts anything meanwhile.
#include <algorithm>
#include <memory>

#include "client/cluster/snapshot.h"
#include "client/kueue/installation.h"
#include "client/kueue/migration.h"
#include "client/kueue/queued_work.h"
#include "workloads/lifecycle.h"
#include "workloads/sets.h"

namespace berth::client {
namespace {

using State = QueuedWork::State;

bool IsPodOfDeployment(const Value& object) {
  return object["kind"].text() == "Pod" && workloads::TopOwnerOf(object).value_or(ObjectKey{}).kind == "Deployment";
}

class ReturnToKueue : public std::enable_shared_from_this<ReturnToKueue> {
 public:
  ReturnToKueue(KubeBackend& cluster, KueueInstallation kueue)
      : cluster_(cluster), api_(cluster.api()), kueue_(std::move(kueue)) {}

  Result<Migration> Plan() {
    if (kueue_.state().empty()) {
      if (kueue_.is_running()) return Migration{};
      return Fail("there is no record of a move from Kueue in its namespace; give --kueue-namespace, or install Kueue");
    }
    if (kueue_.state() == "moving") plan_.obstacles.emplace_back("the move from Kueue is half done; finish it first");
    if (kueue_.deployment.is_null())
      plan_.obstacles.emplace_back("Kueue's Deployment is gone; apply it again, with 0 replicas");
    if (kueue_.Recall("handed-over").is_null()) {
      std::array<std::vector<Value>, 3> by_state;
      for (QueuedWork& work : BERTH_TRY(ListWork()))
        by_state[static_cast<size_t>(work.state)].push_back(std::move(work.object));
      const auto& [waiting, running, held] = by_state;
      Add("hold all ClusterQueues, so that nothing starts; what runs goes on", &ReturnToKueue::HoldQueues);
      Add(fmt::format("give Kueue admitted Workloads for {} that run, and inactive ones for {} that are held; suspend "
                      "the jobs among {} that wait",
                      running.size(), held.size(), waiting.size()),
          &ReturnToKueue::HandOver);
    }
    Add("put back Kueue's conversion, webhooks and APIServices; new jobs are refused from here",
        &ReturnToKueue::Restore);
    Add("start Kueue, and wait until berth leaves the queues to it; new jobs are taken again", &ReturnToKueue::Start);
    Add("release the queues and the waiting jobs", &ReturnToKueue::Release);
    return std::exchange(plan_, {});
  }

 private:
  void Add(std::string text, Status (ReturnToKueue::*run)()) {
    plan_.steps.push_back({std::move(text), [self = shared_from_this(), run] { return ((*self).*run)(); }});
  }

  // Adds an obstacle for the work that cannot be handed over.
  Result<std::vector<QueuedWork>> ListWork() {
    std::vector<QueuedWork> all = ListQueuedWork(BERTH_TRY(TakeSnapshot(api_, SnapshotOf::kEverything, "")));
    const Value suspended = kueue_.Recall("suspended");
    std::erase_if(all, [&](const QueuedWork& work) { return !suspended[kube::PathOf(work.object)].is_null(); });
    std::vector<Value> unfit;
    for (const QueuedWork& work : all) {
      const bool can_wait = workloads::CanBeSuspended(work.object["kind"].text()) || IsPodOfDeployment(work.object);
      if (work.state == State::kWaiting
              ? !can_wait
              : work.workload.is_null() || work.runs_in_part || (work.state == State::kHeld && !can_wait))
        unfit.push_back(work.object);
    }
    if (!unfit.empty())
      plan_.obstacles.push_back(
          fmt::format("berth cannot hand {} over to Kueue, which would restart or miscount them; wait for them to end, "
                      "or delete them",
                      NameSome(unfit)));
    return all;
  }

  Status HoldQueues() {
    BERTH_TRY(kueue_.Keep("state", "returning"));
    Value held = kueue_.Recall("held-queues");
    for (const Value& queue : BERTH_TRY(kube::ListAll(api_, "ClusterQueue"))) {
      if (!queue["spec"]["stopPolicy"].text().starts_with("Hold")) held.At(kube::PathOf(queue)) = true;
    }
    BERTH_TRY(kueue_.Keep("held-queues", held));
    BERTH_TRY(SetStopPolicy("Hold"));
    const Duration binds_done = Uptime() + Seconds(2);
    return AwaitCluster(api_, "", [&] { return Uptime() >= binds_done; });
  }

  Status SetStopPolicy(const char* policy) {
    const Value held = kueue_.Recall("held-queues");
    for (const Value::Key& path : held.keys())
      BERTH_TRY(Patch(path.name, Value::Map({{"spec", Value::Map({{"stopPolicy", policy}})}})));
    return {};
  }

  // Tries again while a webhook does not answer yet.
  Status Patch(const std::string& path, const Value& patch) {
    Status last;
    static_cast<void>(AwaitCluster(api_, "", [&] {
      last = PatchIfThere(api_, path, patch);
      return last || last.error().code != ErrorCode::kUnavailable;
    }));
    return last;
  }

  Status HandOver() {
    const std::vector<QueuedWork> all = BERTH_TRY(ListWork());
    if (!plan_.obstacles.empty()) return Fail("{}", plan_.obstacles.front());
    Value suspended = kueue_.Recall("suspended");
    for (const QueuedWork& work : all) {
      if (work.state == State::kWaiting && !IsPodOfDeployment(work.object))
        suspended.At(kube::PathOf(work.object)) = Value::Map({{"kind", work.object["kind"]}, {"queue", work.queue}});
      if (work.workload.is_null()) continue;
      Value labels;
      SetLabel(labels, kQueueLabel, work.queue);
      if (work.object["kind"].text() == "Pod") SetLabel(labels, "kueue.x-k8s.io/managed", "true");
      BERTH_TRY(Patch(kube::PathOf(work.object), labels));
      BERTH_TRY(CreateIfAbsent(api_, work.workload));
      if (work.state == State::kRunning)
        BERTH_TRY(Patch(kube::PathOf(work.workload) + "/status", Value::Map({{"status", work.workload["status"]}})));
    }
    BERTH_TRY(kueue_.Keep("suspended", suspended));
    Value paused = kueue_.Recall("paused");
    for (const QueuedWork& work : all) {
      if (work.state == State::kHeld) paused.At(kube::PathOf(work.object)) = true;
    }
    BERTH_TRY(kueue_.Keep("paused", paused));
    BERTH_TRY(MarkDeployments());
    for (size_t i = 0; i < suspended.keys().size(); ++i) {
      Value patch;
      SetLabel(patch, kQueueLabel, suspended.items()[i]["queue"].text());
      Annotate(patch, workloads::kHoldAnnotation, "true");
      workloads::SuspensionIn(patch, suspended.items()[i]["kind"].text()).At("suspend") = true;
      BERTH_TRY(Patch(suspended.keys()[i].name, patch));
    }
    for (const Value& job : BERTH_TRY(kube::ListAll(api_, "Job"))) {
      if (job["spec"]["suspend"].IsTrue() && !LabelOf(job, kQueueLabel).empty()) BERTH_TRY(ResetStart(job));
    }
    return kueue_.Keep("handed-over", true);
  }

  // Kueue gates a Deployment's new pods only if their template has its marks. Those are written into the ReplicaSets
  // too while the Deployment is paused, so that nothing rolls out.
  Status MarkDeployments() {
    constexpr const char* kParentAnnotation = "kueue.x-k8s.io/pod-suspending-parent";
    const auto pausing = [](const Value& paused) { return Value::Map({{"spec", Value::Map({{"paused", paused}})}}); };
    const std::vector<Value> deployments = BERTH_TRY(kube::ListAll(api_, "Deployment"));
    for (const Value& deployment : deployments) {
      const std::string path = kube::PathOf(deployment);
      const bool was_cut_off = kueue_.Recall("marking").text() == path;
      if (!was_cut_off && (LabelOf(deployment, kQueueLabel).empty() ||
                           !AnnotationOf(deployment["spec"]["template"], kParentAnnotation).empty()))
        continue;
      const bool pauses = was_cut_off || !deployment["spec"]["paused"].IsTrue();
      if (pauses) BERTH_TRY(kueue_.Keep("marking", path));
      BERTH_TRY(Patch(path, pausing(true)));
      Value marks;
      Value& pod = marks.At("spec").At("template");
      workloads::InheritLabels(pod, deployment);
      SetLabel(pod, "kueue.x-k8s.io/managed", "true");
      Annotate(pod, kParentAnnotation, "deployment");
      for (const Value& set : BERTH_TRY(kube::ListAll(api_, "ReplicaSet", {KeyOf(deployment).ns}))) {
        if (OwnerUidOf(set) == UidOf(deployment)) BERTH_TRY(Patch(kube::PathOf(set), marks));
      }
      BERTH_TRY(Patch(path, marks));
      if (!pauses) continue;
      const Duration seen = Uptime() + Seconds(1);  // The Deployment's controller must first have seen the ReplicaSets.
      BERTH_TRY(AwaitCluster(api_, "", [&] { return Uptime() >= seen; }));
      BERTH_TRY(Patch(path, pausing(Value())));
      BERTH_TRY(kueue_.Keep("marking", ""));
    }
    return {};
  }

  // Kueue changes the template of a Job that it resumes, which Kubernetes allows only while the Job has no start time.
  // The Job also gets back the deadline that berth had set aside for its wait.
  Status ResetStart(const Value& job) {
    if (const auto limit = ParseInt(AnnotationOf(job, kDeadlineAnnotation))) {
      Value patch = Value::Map({{"spec", Value::Map({{"activeDeadlineSeconds", *limit}})}});
      for (const char* key : {kDeadlineAnnotation, kWrittenDeadlineAnnotation})
        patch.At("metadata").At("annotations").At(key) = Value();
      BERTH_TRY(Patch(kube::PathOf(job), patch));
    }
    return Patch(kube::PathOf(job) + "/status", Value::Map({{"status", Value::Map({{"startTime", Value()}})}}));
  }

  Status Restore() {
    const Value kept = kueue_.Recall("definitions");
    for (const Value& definition : kueue_.definitions) {
      const Value& before = kept[KeyOf(definition).name];
      if (before.is_null() || definition["spec"]["conversion"]["strategy"].text() == "Webhook") continue;
      Value spec = Value::Map({{"conversion", before["conversion"]}, {"versions", definition["spec"]["versions"]}});
      for (Value& version : spec.At("versions").items())
        version.At("served") = before["served"][version["name"].text()].text() != "false";
      BERTH_TRY(Patch(kube::PathOf(definition), Value::Map({{"spec", std::move(spec)}})));
    }
    const Value hooks = kueue_.Recall("hooks");
    for (const Value& hook : hooks.items()) BERTH_TRY(CreateIfAbsent(api_, hook));
    const Duration in_force = Uptime() + Seconds(2);
    BERTH_TRY(AwaitCluster(api_, "", [&] { return Uptime() >= in_force; }));
    // Beside Kueue berth would bind these at once. Their Deployments make others, which Kueue gates.
    for (const Value& pod : BERTH_TRY(kube::ListAll(api_, "Pod", {.query = "fieldSelector=spec.nodeName%3D"}))) {
      const bool is_queued =
          pod["spec"]["schedulerName"].text() == kBerth && pod["spec"]["schedulingGates"].items().empty();
      if (is_queued && IsPodOfDeployment(pod)) BERTH_TRY(DeleteIfThere(api_, pod));
    }
    return {};
  }

  Status Start() {
    BERTH_TRY(kueue_.Scale(kueue_.Recall("replicas").AsInt(1)));
    return AwaitCluster(api_, "Kueue to start",
                        [&] { return FetchQuotaKeeper(api_, cluster_.BerthsNamespace()) == "kueue"; });
  }

  Status Release() {
    Value patch;
    patch.At("metadata").At("annotations").At(workloads::kHoldAnnotation) = Value();
    patch.At("metadata").At("annotations").At(kHeldAnnotation) = Value();
    for (const Value& held : {kueue_.Recall("suspended"), kueue_.Recall("paused")}) {
      for (const Value::Key& path : held.keys()) BERTH_TRY(Patch(path.name, patch));
    }
    BERTH_TRY(SetStopPolicy("None"));
    return kueue_.DropRecord();
  }

  KubeBackend& cluster_;
  kube::Api& api_;
  KueueInstallation kueue_;
  Migration plan_;
};

}  // namespace

Result<Migration> PlanReturnToKueue(KubeBackend& cluster, const std::string& ns) {
  return std::make_shared<ReturnToKueue>(cluster, BERTH_TRY(KueueInstallation::Read(cluster.api(), ns)))->Plan();
}

}  // namespace berth::client
