#include "control/cluster/cluster_pipelines.h"

#include "control/cluster/job_loop.h"
#include "control/pipelines/output_files.h"
#include "document/json.h"
#include "kube/resources.h"
#include "manifest/attempts.h"
#include "manifest/pod_additions.h"
#include "manifest/use_marks.h"

namespace berth {
namespace {

constexpr const char* kOutputsPath = "/berth/outputs";

}  // namespace

std::string ArtifactClaimOf(const Value& run) {
  return run["spec"]["volume"].is_null() ? "berth-artifacts" : run["spec"]["volume"].text();
}

Value HelperContainer(const std::string& image, Strings words) {
  words.insert(words.begin(), "step-helper");
  const Value security = Value::Map({{"allowPrivilegeEscalation", false},
                                     {"runAsNonRoot", true},
                                     {"capabilities", Value::Map({{"drop", Value::List({"ALL"})}})},
                                     {"seccompProfile", Value::Map({{"type", "RuntimeDefault"}})}});
  return Value::Map(
      {{"name", kHelperContainer}, {"image", image}, {"args", Value::Of(words)}, {"securityContext", security}});
}

void ClusterPipelines::Write(ApiCall call, Then<void> then) {
  api_.Send(std::move(call), [then = std::move(then)](const ApiReply& reply) {
    if (reply.ok()) return then({});
    then(tl::unexpected(DeskFault{reply.status == 409 ? "" : reply.error,
                                  reply.status == 400 || reply.status == 413 || reply.status == 422}));
  });
}

void ClusterPipelines::Save(Value object, Then<void> then) {
  const ObjectKey key = KeyOf(object);
  const bool is_new = object["metadata"]["resourceVersion"].is_null();
  Write(Writing(is_new ? "POST" : "PUT", PathOf(ObjectKey{key.kind, key.ns, is_new ? "" : key.name}), object),
        std::move(then));
}

void ClusterPipelines::SaveStatus(const Value& run, const Value& status, Then<void> then) {
  Value patch = Value::Map({{"status", status}});
  for (const Value::Key& key : run["status"].keys()) patch.At("status").At(key.name);  // A null removes it.
  patch.At("metadata").At("resourceVersion") = run["metadata"]["resourceVersion"];
  Write(Patching(PathOf(KeyOf(run), "status"), patch), std::move(then));
}

void ClusterPipelines::Collect(const Value& step, const std::string& pod, const std::string& note,
                               Then<StringMap> then) {
  const auto unpack = [](std::string_view text) {
    return UnpackOutputFiles(text).map_error([](const Error& error) { return DeskFault{error.message, true}; });
  };
  if (pod.empty())
    return then(
        tl::unexpected(DeskFault{"its outputs are lost, since its pod was deleted before berth had read them", true}));
  if (note != kOutputsInLog) return then(unpack(note));
  const std::string log = PathOf(ObjectKey{"Pod", KeyOf(step).ns, pod}, "log");
  api_.Send({.path = fmt::format("{}?container={}&limitBytes={}", log, kHelperContainer, 2 * kMaxOutputBytes),
             .accept = "*/*"},
            [unpack, then = std::move(then)](const ApiReply& reply) {
              if (reply.ok()) return then(unpack(reply.body));
              then(tl::unexpected(
                  DeskFault{"its outputs cannot be read: " + reply.error, reply.status == 400 || reply.status == 404}));
            });
}

std::string ClusterPipelines::WhyHeld(const Value& run) const {
  return serves_(KeyOf(run).ns) ? "" : "its namespace is not opted in; have it labelled berth.dev/managed=true";
}

std::string ClusterPipelines::FolderOf(const Value& run) const {
  return fmt::format("{}/{}", kArtifactsPath, FolderNameOfRun(run));
}

std::string ClusterPipelines::OutputsFolderOf(const std::string& /*step_folder*/) const { return kOutputsPath; }

std::string ClusterPipelines::CacheScopeOf(const Value& run) const {
  return KeyOf(run).ns + " " + ArtifactClaimOf(run);
}

void ClusterPipelines::FitStep(Value& step, const Value& run) const {
  const Value spec = step["spec"];
  Value& pod = step.At("spec").At("template");
  if (spec["usesArtifacts"].IsTrue())
    AddVolume(pod, "berth-artifacts", ClaimVolume(ArtifactClaimOf(run)), kArtifactsPath);
  AddVolume(pod, "berth-outputs", Value::Map({{"emptyDir", Value::Map()}}), kOutputsPath);
  Strings words = OutputFilesOf(spec);
  const std::string shared = FolderOf(run) + "/" + kSharedFolder;
  const bool shares = ToJson(pod).find(shared) != std::string::npos;
  if (words.empty() && !shares) return;
  words.insert(words.begin(), {"collect", kOutputsPath});
  Value helper = HelperContainer(helper_image_, words);
  helper.At("restartPolicy") = "Always";
  helper.At("lifecycle").At("preStop").At("exec").At("command") = Value::List({"berth", "step-helper", "await"});
  const Value& main = pod["spec"]["containers"].items().front();
  if (const Value& user = main["securityContext"]["runAsUser"]; user.AsInt() > 0)
    helper.At("securityContext").At("runAsUser") = user;
  for (Value mount : main["volumeMounts"].items()) {
    if (mount["mountPath"].text() == kOutputsPath) helper.At("volumeMounts").Append(mount);
    if (mount["mountPath"].text() != kArtifactsPath) continue;
    // For such a mount the kubelet makes the folder, with the mode of the volume.
    for (const std::string& folder : {spec["folder"].text(), shared}) {
      mount.At("mountPath") = folder;
      mount.At("subPath") = folder.substr(std::min(folder.size(), std::strlen(kArtifactsPath) + 1));
      helper.At("volumeMounts").Append(mount);
    }
  }
  pod.At("spec").At("initContainers").Append(std::move(helper));
}

void ClusterPipelines::FitJob(Value& job) const {
  RemoveAnnotation(job, kUserAnnotation);
  job.At("spec").At("template").At("spec").At("schedulerName") = kBerth;
  PrepareForAttempts(job.At("spec").At("template"), "");
  if (!AnnotationOf(job, kOwnerAnnotation).empty())
    Annotate(job.At("spec").At("template"), kOwnerAnnotation, AnnotationOf(job, kOwnerAnnotation));
  LeaveFailuresToBerth(job);
}

}  // namespace berth
