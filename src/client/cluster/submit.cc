// Adapts the Job of `berth run` to Kubernetes, and creates it with the Secret and the Service that it needs.
#include <algorithm>
#include <random>
#include <thread>

#include "api/field.h"
#include "api/model_kinds.h"
#include "client/cluster/kube_backend.h"
#include "document/json.h"
#include "kube/resources.h"
#include "manifest/core/attempts.h"
#include "manifest/core/namespace_rules.h"
#include "manifest/core/pod_additions.h"
#include "manifest/core/references.h"
#include "manifest/core/usage_annotations.h"
#include "manifest/dra/resource_claim.h"
#include "workloads/notices.h"
#include "workloads/rerun.h"
#include "workloads/suspension.h"
#include "workloads/sweep.h"
#include "workloads/torchrun_job.h"

namespace berth::client {
namespace {

constexpr const char* kUsualClaim = "berth-checkpoints";
constexpr const char* kSnapshotVolume = "berth-snapshot";
constexpr int kRendezvousPort = 29500;

// For a workload that was made from a command's options.
Status FitFlagsToCluster(kube::Api& api, Value& workload) {
  Value& pod = workload.At("spec").At("template").At("spec");
  Value& container = pod.At("containers").items().front();
  if (container["image"].is_null()) return Fail("on a cluster a job runs in an image; name one with --image");
  if (!pod["priority"].is_null()) return Fail("on a cluster --priority takes a class, not a number");
  container.Erase("workingDir");
  pod.At("schedulerName") = kBerth;
  NamePriority(api, workload);
  return {};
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

Value SharedMemoryVolume() { return Value::Map({{"emptyDir", Value::Map({{"medium", "Memory"}})}}); }

void ConnectRanks(Value& job) {
  const std::string name = KeyOf(job).name;
  workloads::SetRendezvous(job, fmt::format("{0}-0.{0}", name), kRendezvousPort);
  Value& pod = job.At("spec").At("template");
  pod.At("spec").At("subdomain") = name;
  manifest::AddVolume(pod, "berth-shm", SharedMemoryVolume(), "/dev/shm");
}

// Whether the cluster has NVLink between nodes. Who may not list nodes has only NVIDIA's DeviceClass to go by.
bool HasComputeDomains(kube::Api& api) {
  if (!api.Call({.path = kube::PathOf(ObjectKey{"DeviceClass", "", manifest::kChannelClass})})) return false;
  const auto nodes =
      api.Call({.path = fmt::format("{}?limit=1&labelSelector={}", kube::PathOf(ObjectKey{"Node"}), kCliqueLabel)});
  return !nodes || !(*nodes)["items"].items().empty();
}

bool IsInComputeDomain(const Value& job) {
  const std::vector<Value>& claims = job["spec"]["template"]["spec"]["resourceClaims"].items();
  return claims.size() == 1 && claims.front()["name"].text() == manifest::kDomainClaim;
}

// Has the pods claim a channel of the ComputeDomain that CreateJob() makes.
void JoinComputeDomain(Value& job) {
  Value& pod = job.At("spec").At("template").At("spec");
  pod.At("resourceClaims") = Value::List(
      {Value::Map({{"name", manifest::kDomainClaim}, {"resourceClaimTemplateName", KeyOf(job).name + "-nvlink"}})});
  pod.At("containers").items().front().At("resources").At("claims") =
      Value::List({Value::Map({{"name", manifest::kDomainClaim}})});
}

Value ReferenceTo(const Value& job) {
  return Value::Map({{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"name", KeyIn(job).name}, {"uid", job["uid"]}});
}

std::string NameOfSnapshotPart(const std::string& job, size_t part) { return fmt::format("{}-snapshot-{}", job, part); }

// The parts of the snapshot are Secrets, which a container of the job's own image unpacks before the command starts.
void UnpackSnapshot(size_t parts, Value& job) {
  constexpr const char* kFolder = "/snapshot";
  Value& pod = job.At("spec").At("template");
  manifest::AddVolume(pod, "berth-files", Value::Map({{"emptyDir", Value::Map()}}), kFolder);
  Value& main = pod.At("spec").At("containers").items().front();
  main.At("workingDir") = kFolder;
  const Value mounts = Value::List({Value::Map({{"name", "berth-files"}, {"mountPath", kFolder}}),
                                    Value::Map({{"name", kSnapshotVolume}, {"mountPath", "/berth-snapshot"}})});
  Value unpack = Value::Map({{"name", "snapshot"},
                             {"image", main["image"]},
                             {"workingDir", kFolder},
                             {"volumeMounts", mounts},
                             {"command", Value::List({"sh", "-c", "cat /berth-snapshot/* | tar -xzof -"})}});
  pod.At("spec").At("initContainers").Append(std::move(unpack));
  Value volume = Value::Map({{"name", kSnapshotVolume}});
  for (size_t part = 0; part < parts; ++part)
    volume.At("projected")
        .At("sources")
        .Append(Value::Map({{"secret", Value::Map({{"name", NameOfSnapshotPart(KeyOf(job).name, part)}})}}));
  pod.At("spec").At("volumes").Append(std::move(volume));
}

// A Job that waits for the event, and delivers its notice from the same image and namespace, and so with the same
// rights.
Value JobForNotice(const Value& job, const Value& entry, bool of_start) {
  const std::string& target = AnnotationOf(job, kNotifyAnnotation);
  const Value& main = job["spec"]["template"]["spec"]["containers"].items().front();
  const bool of_failure_only = !of_start && !workloads::WantsNotice(job, workloads::kEndEvent);
  const std::string script =
      (of_failure_only ? R"([ "$BERTH_EVENT" = failure ] || exit 0; )" : "") + workloads::NotifyScript(target);
  const Value container = Value::Map({{"name", "notify"},
                                      {"image", main["image"]},
                                      {"envFrom", main["envFrom"]},
                                      {"command", Value::List({"sh", "-c", script})}});
  Value pod = Value::Map({{"spec", Value::Map({{"restartPolicy", "Never"},
                                               {"schedulerName", kBerth},
                                               {"containers", Value::List({container})},
                                               {"activeDeadlineSeconds", workloads::kNoticeDeadline.count()}})}});
  // A command may keep its notes or its credentials on the job's claims.
  for (const Value& mount : workloads::IsWebhook(target) ? std::vector<Value>{} : main["volumeMounts"].items()) {
    for (const Value& volume : job["spec"]["template"]["spec"]["volumes"].items()) {
      const Value& claim = volume["persistentVolumeClaim"]["claimName"];
      if (volume["name"] == mount["name"] && !claim.is_null() && mount["mountPath"].text() != "/checkpoint")
        manifest::AddVolume(pod, volume["name"].text(), manifest::ClaimVolume(claim.text()), mount["mountPath"].text());
    }
  }
  manifest::AddVariable(pod, workloads::kNotifyVariable, manifest::EscapeReferences(target));
  manifest::AddVariable(pod, "BERTH_JOB", KeyIn(entry).name);
  manifest::AddVariableFromAnnotation(pod, workloads::kEventVariable, kEventAnnotation);
  manifest::AddVariableFromAnnotation(pod, workloads::kNoticeVariable, kEventBodyAnnotation);
  Value notifier = Value::Map(
      {{"apiVersion", "batch/v1"},
       {"kind", "Job"},
       {"metadata", Value::Map({{"generateName", "notify-"}, {"ownerReferences", Value::List({ReferenceTo(entry)})}})},
       {"spec", Value::Map({{"backoffLimit", 0}, {"ttlSecondsAfterFinished", 3600}, {"template", std::move(pod)}})}});
  Annotate(notifier, of_start ? kAfterStartAnnotation : kAfterAnyAnnotation,
           KeyIn(entry).name + "/" + entry["uid"].text());
  Annotate(notifier, kEventAnnotation, "awaited");
  Annotate(notifier, kSubmissionAnnotation, entry["uid"].text());
  return notifier;
}

// A rerun must not resume from the folder that berth chose for the first run.
void ForgetUsualCheckpoints(Value& job) {
  if (!AnnotationOf(job, kCheckpointAnnotation).starts_with(fmt::format("{}/", kUsualClaim))) return;
  RemoveAnnotation(job, kCheckpointAnnotation);
  Value& pod = job.At("spec").At("template");
  RemoveAnnotation(pod, kCheckpointAnnotation);
  for (Value& container : pod.At("spec").At("containers").items())
    std::erase_if(container.At("volumeMounts").items(),
                  [](const Value& mount) { return mount["mountPath"].text() == "/checkpoint"; });
}

// Creates an object that the Job owns, and deletes the Job if that fails. `job` is as from EntryOf().
Status CreateFor(kube::Api& api, const Value& job, const char* kind, const std::string& name, const char* part,
                 const Value& content) {
  const ObjectKey key = KeyIn(job);
  const Value object =
      Value::Map({{"apiVersion", kube::ResourceOf(kind).versions.front()},
                  {"kind", kind},
                  {"metadata", Value::Map({{"name", name}, {"ownerReferences", Value::List({ReferenceTo(job)})}})},
                  {part, content}});
  // The Secret or Service of an earlier Job of this name may not have been garbage-collected yet.
  const ObjectKey own{kind, key.ns, name};
  if (const auto old = api.Call({.path = kube::PathOf(own)}); old && OwnerOf(*old) == key)
    api.Exchange(kube::Deleting(own, UidOf(*old)));
  const auto made = api.Call(kube::Writing("POST", kube::PathOf(ObjectKey{kind, key.ns}), object));
  if (made) return {};
  api.Exchange(kube::Deleting(key, job["uid"].text()));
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

bool PlaceCheckpoints(kube::Api& api, const std::string& ns, Value& job) {
  if (AnnotationOf(job, kCheckpointAnnotation).empty() &&
      api.Call({.path = kube::PathOf(ObjectKey{"PersistentVolumeClaim", ns, kUsualClaim})})) {
    const std::string name = KeyOf(job).name.empty() ? job["metadata"]["generateName"].text() : KeyOf(job).name + "-";
    Annotate(job, kCheckpointAnnotation, fmt::format("{}/{}{:08x}", kUsualClaim, name, std::random_device{}()));
  }
  const std::string place = AnnotationOf(job, kCheckpointAnnotation);
  manifest::PrepareForAttempts(job.At("spec").At("template"), place, workloads::IsSweep(job));
  return !place.empty();
}

void NamePriority(kube::Api& api, Value& job) {
  const std::string priority = LabelOf(job, kPriorityClassLabel);
  if (priority.empty() || !api.Call({.path = kube::PathOf(ObjectKey{"PriorityClass", "", priority})}) ||
      api.Call({.path = kube::PathOf(ObjectKey{"WorkloadPriorityClass", "", priority})}))
    return;
  job.At("spec").At("template").At("spec").At("priorityClassName") = priority;
  job.At("metadata").At("labels").Erase(kPriorityClassLabel);
}

Result<Value> KubeBackend::CreateJob(const SubmitJobRequest& request, const Value& job) {
  const kube::ApiReply reply = CreateOnce(api_, request.ns, job);
  const Value made = BERTH_TRY(reply.Parsed());
  const std::string name = KeyOf(made).name;
  Value entry = EntryOf(made);
  if (workloads::CountRanks(job) > 0) {
    const Value selector = Value::Map({{kRanksLabel, name}});
    BERTH_TRY(
        CreateFor(api_, entry, "Service", name, "spec",
                  Value::Map({{"clusterIP", "None"}, {"publishNotReadyAddresses", true}, {"selector", selector}})));
  }
  if (IsInComputeDomain(job)) {
    const Value channel = Value::Map({{"resourceClaimTemplate", Value::Map({{"name", name + "-nvlink"}})}});
    BERTH_TRY(
        CreateFor(api_, entry, "ComputeDomain", name, "spec", Value::Map({{"numNodes", 0}, {"channel", channel}})));
  }
  if (!request.secret.empty())
    BERTH_TRY(CreateFor(api_, entry, "Secret", name, "stringData", Value::Of(request.secret)));
  for (size_t part = 0; part < request.snapshot.size(); ++part)
    BERTH_TRY(CreateFor(api_, entry, "Secret", NameOfSnapshotPart(name, part), "data",
                        Value::Map({{fmt::format("{:02}", part), request.snapshot[part]}})));
  Strings warnings = WarningsOf(reply);
  for (const char* event : {workloads::kStartEvent, workloads::kFailureEvent}) {
    if (!workloads::WantsNotice(job, event)) continue;
    Value notifier = JobForNotice(job, entry, std::string_view(event) == workloads::kStartEvent);
    FitToNamespace(api_, request.ns, notifier);
    if (const kube::ApiReply created = CreateOnce(api_, request.ns, notifier); !created.ok())
      warnings.push_back("a notice will not be sent: " + created.error);
  }
  const bool saw_webhook = !AnnotationOf(made["spec"]["template"], manifest::kOwnerAnnotation).empty();
  if (Contains({"auto", "host"}, AnnotationOf(job, kRdmaAnnotation)) && !saw_webhook)
    warnings.emplace_back(
        "its pods may get no RDMA devices, since berth's webhook has not seen it; have its namespace opted in");
  entry.At("runsImages") = true;
  entry.At("warnings") = Value::Of(warnings);
  return entry;
}

Result<Value> KubeBackend::Answer(const SubmitModelRequest& request) {
  Value object = request.object;
  const ObjectKey key{KeyOf(object).kind, request.ns, KeyOf(object).name};
  if (key.kind == kModelKeyKind) {
    const Value user = BERTH_TRY(FetchUser());
    object.At("spec").At("user") = user["username"];
    object.At("spec").At("groups") = user["groups"];
  } else if (!request.caller.folder.empty()) {
    BERTH_TRY(FitFlagsToCluster(api_, object));
    // A model's processes on several cards talk through shared memory, of which a container has only 64 MiB.
    manifest::AddVolume(object.At("spec").At("template"), "berth-shm", SharedMemoryVolume(), "/dev/shm");
  }
  kube::ApiCall call = kube::Writing("POST", kube::PathOf(ObjectKey{key.kind, key.ns}), object);
  if (request.replaces) {
    BERTH_TRY(Select({Selection::Of(key)}));
    Value patch = Value::List({Value::Map({{"op", "add"}, {"path", "/spec"}, {"value", object["spec"]}})});
    for (const char* part : {"labels", "annotations"})
      patch.Append(Value::Map({{"op", "add"},
                               {"path", fmt::format("/metadata/{}", part)},
                               {"value", Value::Of(object["metadata"][part].AsStringMap())}}));
    call = kube::Patching(kube::PathOf(key), patch, "application/json-patch+json");
  }
  const kube::ApiReply reply = api_.Exchange(std::move(call));
  if (reply.status == 409)
    return Fail(ErrorCode::kConflict, "{0} exists; use another name, or `berth delete {0}` first", key.Title());
  if (reply.LacksKind())
    return Fail("this cluster serves no models; set the chart's models.enabled and dashboard.enabled");
  Value entry = EntryOf(BERTH_TRY(reply.Parsed()));
  entry.At("warnings") = Value::Of(WarningsOf(reply));
  return entry;
}

Result<Value> KubeBackend::Answer(const SubmitJobRequest& request) {
  Value job = request.job;
  // Kubernetes would count a Job's deadline from its submission, and cannot raise a pod's.
  job.At("spec").Erase("activeDeadlineSeconds");
  Value& pod = job.At("spec").At("template").At("spec");
  const std::string run_time = pod["activeDeadlineSeconds"].text();
  pod.Erase("activeDeadlineSeconds");
  BERTH_TRY(FitFlagsToCluster(api_, job));
  if (!AnnotationOf(job, kResumeAnnotation).empty() && AnnotationOf(job, kCheckpointAnnotation).empty())
    return Fail(
        "on a cluster, name the folder to resume from with --checkpoint CLAIM/FOLDER, as `berth delete` gave it");
  if (!run_time.empty()) Annotate(job, kRunTimeAnnotation, run_time);
  if (workloads::IsSweep(job) || job["spec"]["backoffLimit"].AsInt() > 0) {
    workloads::IgnoreDisruptions(job);
  } else {
    workloads::LeaveFailuresToBerth(job);
  }
  const bool can_resume = PlaceCheckpoints(api_, request.ns, job);
  if (workloads::CountRanks(job) > 0) ConnectRanks(job);
  if (workloads::CountRanks(job) > 1 && AnnotationOf(job, kGpuLinkAnnotation) == "nvlink" && HasComputeDomains(api_))
    JoinComputeDomain(job);
  if (!request.snapshot.empty()) UnpackSnapshot(request.snapshot.size(), job);
  const Strings made_up = FitToNamespace(api_, request.ns, job);
  Annotate(job, kSubmissionAnnotation, request.submission);
  Value entry = BERTH_TRY(CreateJob(request, job));
  for (const std::string& warning : made_up) entry.At("warnings").Append(warning);
  entry.At("canResume") = can_resume;
  return entry;
}

Result<Value> KubeBackend::Answer(const RerunRequest& request) {
  // A Job shows as cancelled at once, but Kubernetes ends it only when its pods have gone.
  constexpr Seconds kStopPatience(10);
  Value first = BERTH_TRY(Select({Selection::Of(request.job)})).front();
  for (const Duration until = Uptime() + kStopPatience; IsCancelled(first) && !HasFinished(first);) {
    if (Uptime() > until)
      return Fail(ErrorCode::kConflict, "{} is still stopping; try again soon", request.job.Title());
    std::this_thread::sleep_for(Duration(100));
    first = BERTH_TRY(Select({Selection::Of(request.job)})).front();
  }
  const std::string& ns = request.job.ns;
  std::string name;
  for (int number = 1; name.empty() || BERTH_TRY(kube::Fetch(api_, {"Job", ns, name})); ++number)
    name = workloads::NameOfRerun(first, number);
  Value job = BERTH_TRY(workloads::CopyForRerun(first, name, request));
  if (!AnnotationOf(first, kIgnoredFailuresAnnotation).empty()) workloads::LeaveFailuresToBerth(job);
  if (!AnnotationOf(first, kSubmissionAnnotation).empty()) {
    ForgetUsualCheckpoints(job);
    PlaceCheckpoints(api_, ns, job);
  }
  if (workloads::CountRanks(job) > 0) ConnectRanks(job);
  if (IsInComputeDomain(job)) JoinComputeDomain(job);
  Annotate(job, kSubmissionAnnotation, StableUuid(UidOf(first) + FormatTime(SystemClock().Now())));
  Value entry = BERTH_TRY(CreateJob({.ns = ns}, job));
  // The snapshot must outlive the first Job.
  const Value shared = Value::Map({{"metadata", Value::Map({{"ownerReferences", Value::List({ReferenceTo(entry)})}})}});
  for (const Value& volume : job["spec"]["template"]["spec"]["volumes"].items()) {
    for (const Value& part :
         volume["name"].text() == kSnapshotVolume ? volume["projected"]["sources"].items() : std::vector<Value>{})
      BERTH_TRY(api_.Call(kube::Patching(kube::PathOf(ObjectKey{"Secret", ns, part["secret"]["name"].text()}), shared,
                                         kube::kStrategicPatch)));
  }
  return entry;
}

}  // namespace berth::client
