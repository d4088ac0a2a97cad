// Adapts the Job of `berth run` to Kubernetes, and creates it with the Secret and the Service that it needs.
#include <algorithm>
#include <random>
#include <thread>

#include "api/field.h"
#include "client/cluster/kube_backend.h"
#include "kube/resources.h"
#include "manifest/core/attempts.h"
#include "manifest/core/namespace_rules.h"
#include "manifest/core/pod_additions.h"
#include "manifest/core/usage_annotations.h"
#include "workloads/suspension.h"
#include "workloads/torchrun_job.h"

namespace berth::client {
namespace {

constexpr const char* kUsualClaim = "berth-checkpoints";
constexpr int kRendezvousPort = 29500;

// --priority names a WorkloadPriorityClass or a PriorityClass. The latter goes in the pod's priorityClassName.
void NamePriority(kube::Api& api, Value& job) {
  const std::string priority = LabelOf(job, kPriorityClassLabel);
  if (priority.empty() || !api.Call({.path = kube::PathOf(ObjectKey{"PriorityClass", "", priority})}) ||
      api.Call({.path = kube::PathOf(ObjectKey{"WorkloadPriorityClass", "", priority})}))
    return;
  job.At("spec").At("template").At("spec").At("priorityClassName") = priority;
  job.At("metadata").At("labels").Erase(kPriorityClassLabel);
}

// Returns whether the job has checkpoint storage. In the default claim, a later Job of the same name gets a new folder.
bool PlaceCheckpoints(kube::Api& api, const std::string& ns, Value& job) {
  if (AnnotationOf(job, kCheckpointAnnotation).empty() &&
      api.Call({.path = kube::PathOf(ObjectKey{"PersistentVolumeClaim", ns, kUsualClaim})})) {
    const std::string name = KeyOf(job).name.empty() ? job["metadata"]["generateName"].text() : KeyOf(job).name + "-";
    Annotate(job, kCheckpointAnnotation, fmt::format("{}/{}{:08x}", kUsualClaim, name, std::random_device{}()));
  }
  const std::string place = AnnotationOf(job, kCheckpointAnnotation);
  manifest::PrepareForAttempts(job.At("spec").At("template"), place);
  return !place.empty();
}

// What the user may not read is taken to demand nothing. If it does, the API server says so.
Strings FitToNamespace(kube::Api& api, const std::string& ns, Value& job) {
  manifest::NamespaceRules rules;
  const ObjectKey key{"Namespace", "", ns};
  if (const auto object = api.Call({.path = kube::PathOf(key)})) rules.Set(key, &*object);
  for (const char* kind : {"ResourceQuota", "LimitRange"}) {
    for (const Value& object : kube::ListAll(api, kind, {ns}).value_or(std::vector<Value>{}))
      rules.Set(KeyOf(object), &object);
  }
  return rules.Fit(ns, job.At("spec").At("template"));
}

void ConnectRanks(Value& job) {
  const std::string name = KeyOf(job).name;
  workloads::SetRendezvous(job, fmt::format("{0}-0.{0}", name), kRendezvousPort);
  Value& pod = job.At("spec").At("template");
  pod.At("spec").At("subdomain") = name;
  manifest::AddVolume(pod, "berth-shm", Value::Map({{"emptyDir", Value::Map({{"medium", "Memory"}})}}), "/dev/shm");
}

Status CreateFor(kube::Api& api, const Value& job, const char* kind, const char* part, const Value& content) {
  const ObjectKey key = KeyOf(job);
  const Value owner =
      Value::Map({{"apiVersion", job["apiVersion"]}, {"kind", key.kind}, {"name", key.name}, {"uid", UidOf(job)}});
  const Value object =
      Value::Map({{"apiVersion", "v1"},
                  {"kind", kind},
                  {"metadata", Value::Map({{"name", key.name}, {"ownerReferences", Value::List({owner})}})},
                  {part, content}});
  // The Secret or Service of an earlier Job of this name may not have been garbage-collected yet.
  const ObjectKey own{kind, key.ns, key.name};
  if (const auto old = api.Call({.path = kube::PathOf(own)}); old && OwnerOf(*old) == key)
    api.Exchange(kube::Deleting(own, UidOf(*old)));
  const auto made = api.Call(kube::Writing("POST", kube::PathOf(ObjectKey{kind, key.ns}), object));
  if (made) return {};
  api.Exchange(kube::Deleting(key, UidOf(job)));
  return Fail(made.error().code, "cannot create its {}: {}", kind, made.error().message);
}

// Creates the Job at most once. If the reply is lost, a second try either creates it or finds it there.
kube::ApiReply CreateOnce(kube::Api& api, const std::string& ns, Value job) {
  constexpr int kMaxTries = 5;
  if (KeyOf(job).name.empty())
    job.At("metadata").At("name") = job["metadata"]["generateName"].text() + NameSuffix(std::random_device()(), 5);
  for (int tries = 1;; ++tries) {
    kube::ApiReply reply = api.Exchange(kube::Writing("POST", kube::PathOf(ObjectKey{"Job", ns}), job));
    if (reply.status == 409 && tries > 1) {
      kube::ApiReply found = api.Exchange({.path = kube::PathOf(ObjectKey{"Job", ns, KeyOf(job).name})});
      if (AnnotationOf(found.Parsed().value_or(Value()), kSubmissionAnnotation) ==
          AnnotationOf(job, kSubmissionAnnotation))
        return found;
    }
    if ((reply.status != 0 && reply.status != 502 && reply.status != 504) || tries == kMaxTries) return reply;
    std::this_thread::sleep_for(Seconds(1));
  }
}

}  // namespace

Result<Value> KubeBackend::Answer(const SubmitJobRequest& request) {
  Value job = request.job;
  const std::string& ns = request.ns;
  // Drops the Job's deadline and keeps the pod's, which does not count time in the queue.
  job.At("spec").Erase("activeDeadlineSeconds");
  Value& pod = job.At("spec").At("template").At("spec");
  Value& container = pod.At("containers").items().front();
  if (container["image"].is_null()) return Fail("on a cluster a job runs in an image; name one with --image");
  if (!pod["priority"].is_null()) return Fail("on a cluster --priority takes a class, not a number");
  if (!AnnotationOf(job, kResumeAnnotation).empty() && AnnotationOf(job, kCheckpointAnnotation).empty())
    return Fail(
        "on a cluster, name the folder to resume from with --checkpoint CLAIM/FOLDER, as `berth delete` gave it");
  container.Erase("workingDir");
  pod.At("schedulerName") = kBerth;
  NamePriority(api_, job);
  workloads::LeaveFailuresToBerth(job);
  const bool can_resume = PlaceCheckpoints(api_, ns, job);
  if (workloads::CountRanks(job) > 0) ConnectRanks(job);

  const Strings made_up = FitToNamespace(api_, ns, job);
  Annotate(job, kSubmissionAnnotation, request.submission);
  const kube::ApiReply reply = CreateOnce(api_, ns, job);
  const Value made = BERTH_TRY(reply.Parsed());
  if (workloads::CountRanks(job) > 0) {
    const Value selector = Value::Map({{kRanksLabel, KeyOf(job).name}});
    BERTH_TRY(
        CreateFor(api_, made, "Service", "spec",
                  Value::Map({{"clusterIP", "None"}, {"publishNotReadyAddresses", true}, {"selector", selector}})));
  }
  if (!request.secret.empty()) BERTH_TRY(CreateFor(api_, made, "Secret", "stringData", Value::Of(request.secret)));
  Strings warnings = WarningsOf(reply);
  warnings.insert(warnings.end(), made_up.begin(), made_up.end());
  const bool saw_webhook = !AnnotationOf(made["spec"]["template"], manifest::kOwnerAnnotation).empty();
  if (Contains({"auto", "host"}, AnnotationOf(job, kRdmaAnnotation)) && !saw_webhook)
    warnings.emplace_back(
        "its pods may get no RDMA devices, since berth's webhook has not seen it; have its namespace opted in");
  Value entry = EntryOf(made);
  entry.At("runsImages") = true;
  entry.At("canResume") = can_resume;
  entry.At("warnings") = Value::Of(warnings);
  return entry;
}

}  // namespace berth::client
