#include "api/object.h"

#include <array>

namespace berth::inline api {
namespace {

using enum Kind::Role;

constexpr std::string_view kKueue = "kueue.x-k8s.io/v1beta2 kueue.x-k8s.io/v1beta1";
constexpr std::string_view kKueueSinceAlpha = "kueue.x-k8s.io/v1beta2 kueue.x-k8s.io/v1beta1 kueue.x-k8s.io/v1alpha1";
constexpr std::string_view kProfiles =
    "infrastructure.opendatahub.io/v1 infrastructure.opendatahub.io/v1alpha1 dashboard.opendatahub.io/v1alpha1";

constexpr std::array<Kind, 27> kKinds{{
    {"Pod", "v1", "pods po", true, kWorkload},
    {"Job", "batch/v1", "jobs", true, kWorkload},
    {"Deployment", "apps/v1", "deployments deploy", true, kWorkload},
    {"Notebook", "kubeflow.org/v1 kubeflow.org/v1beta1 kubeflow.org/v1alpha1", "notebooks nb", true, kWorkload},
    {"PipelineStep", "berth.dev/v1alpha1", "pipelinesteps steps step", true, kWorkload},
    {"PipelineRun", "berth.dev/v1alpha1", "pipelineruns runs run pipelines pipeline", true, kWorkload},
    {"StatefulSet", "apps/v1", "statefulsets sts", true, kWorkload, true},
    {"JobSet", "jobset.x-k8s.io/v1alpha2", "jobsets", true, kWorkload, true},
    {"PyTorchJob", "kubeflow.org/v1", "pytorchjobs", true, kWorkload, true},
    {"MPIJob", "kubeflow.org/v2beta1 kubeflow.org/v1", "mpijobs", true, kWorkload, true},
    {"LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", "leaderworkersets lws", true, kWorkload, true},
    {"Node", "v1", "nodes no", false, kNode},
    {"GpuNode", "berth.dev/v1alpha1", "gpunodes", false, kNode},
    {"SimulatedNode", "berth.dev/v1alpha1", "simulatednodes", false, kNode},
    {"GpuMachine", "berth.dev/v1alpha1", "gpumachines machines machine", false, kScaling},
    {"NodeGroup", "berth.dev/v1alpha1", "nodegroups ng", false, kScaling},
    {"Alarm", "berth.dev/v1alpha1", "alarms", false, kAlarm},
    {"Namespace", "v1", "namespaces ns", false, kSetting},
    {"PriorityClass", "scheduling.k8s.io/v1", "priorityclasses pc", false, kSetting},
    {"ResourceFlavor", kKueue, "resourceflavors flavor flavors rf", false, kSetting},
    {"Cohort", kKueueSinceAlpha, "cohorts", false, kSetting},
    {"Topology", kKueueSinceAlpha, "topologies", false, kSetting},
    {"ClusterQueue", kKueue, "clusterqueues cq", false, kSetting},
    {"LocalQueue", kKueue, "localqueues queue queues lq", true, kSetting},
    {"WorkloadPriorityClass", kKueue, "workloadpriorityclasses wpc", false, kSetting},
    {"HardwareProfile", kProfiles, "hardwareprofiles profile profiles", true, kSetting},
    {"ConfigMap", "v1", "configmaps cm", true, kGpuConfig},
}};

const Value& ControllerOf(const Value& object) {
  const Value& references = object["metadata"]["ownerReferences"];
  for (const Value& reference : references.items()) {
    if (reference["controller"].IsTrue()) return reference;
  }
  return references.items().empty() ? references : references.items().front();
}

}  // namespace

std::span<const char* const> ReservedAnnotations() {
  static constexpr std::array kReserved{
      kAllocationAnnotation,   kGpusAnnotation,           kArrivalAnnotation,   kUserAnnotation,
      kSuspendedAnnotation,    kTemplateAnnotation,       kSetLabelsAnnotation, kTimeLimitAnnotation,
      kGangSizeAnnotation,     kAppliedProfileAnnotation, kPreemptedAnnotation, kEvictionsAnnotation,
      kLastEvictionAnnotation, kDeadlineAnnotation,       kGangPartAnnotation,  kRoleAnnotation,
      kSinceAnnotation,        kAttemptAnnotation,        kAttemptsAnnotation,  kStopCauseAnnotation,
      kEndedPodAnnotation,     kGpuFaultsAnnotation};
  return kReserved;
}

std::span<const Kind> Kinds() { return kKinds; }

const Kind* FindKind(std::string_view name) {
  for (const Kind& kind : kKinds) {
    if (kind.name == name) return &kind;
  }
  return nullptr;
}

Result<const Kind*> ParseKind(std::string_view word) {
  const std::string lower = Lower(word.substr(0, word.find('.')));
  Strings plurals;
  for (const Kind& kind : kKinds) {
    const Strings aliases = Words(kind.aliases);
    if (Lower(kind.name) == lower || Contains(aliases, lower)) return &kind;
    plurals.push_back(aliases.front());
  }
  return Fail("there is no kind {}{}", Quoted(word),
              DidYouMean(lower, plurals,
                         fmt::format("; for a job, write job/{}. The kinds are {}", lower, Join(plurals, ", "))));
}

ObjectKey KeyOf(const Value& object) {
  return {object["kind"].text(), object["metadata"]["namespace"].text(), object["metadata"]["name"].text()};
}

std::optional<ObjectKey> OwnerOf(const Value& object) {
  const Value& owner = ControllerOf(object);
  if (!owner.is_map()) return std::nullopt;
  return ObjectKey{owner["kind"].text(), object["metadata"]["namespace"].text(), owner["name"].text()};
}

const std::string& OwnerUidOf(const Value& object) { return ControllerOf(object)["uid"].text(); }

void RemoveAnnotation(Value& object, std::string_view key) {
  if (object["metadata"]["annotations"].is_map()) object.At("metadata").At("annotations").Erase(key);
}

const Value& ConditionOf(const Value& object, std::string_view type) {
  static const Value kNone;
  for (const Value& condition : object["status"]["conditions"].items()) {
    const std::string& name = condition["type"].text();
    if (name.size() == type.size() && Lower(name) == Lower(type)) return condition;
  }
  return kNone;
}

const Value* FindCondition(const Value& object, std::string_view type) {
  const Value& condition = ConditionOf(object, type);
  return condition["status"].text() == "True" ? &condition : nullptr;
}

void SetCondition(Value& object, std::string_view type, bool holds, std::string_view reason, std::string_view message) {
  Value condition = Value::Map({{"type", type}, {"status", holds ? "True" : "False"}});
  if (!reason.empty()) condition.At("reason") = reason;
  if (!message.empty()) condition.At("message") = message;
  Value& conditions = object.At("status").At("conditions");
  for (Value& old : conditions.items()) {
    if (old["type"].text() != type) continue;
    old = std::move(condition);
    return;
  }
  conditions.Append(std::move(condition));
}

bool HasSucceeded(const Value& object) {
  const auto holds = [&](const char* type) { return FindCondition(object, type) != nullptr; };
  return object["status"]["phase"].text() == "Succeeded" || holds("Complete") || holds("Completed") ||
         holds("Succeeded");
}

bool HasFinished(const Value& object) {
  return HasSucceeded(object) || object["status"]["phase"].text() == "Failed" ||
         FindCondition(object, "Failed") != nullptr;
}

std::string RunIdOf(const Value& pod, std::optional<std::int64_t> run) {
  const std::int64_t number = run.value_or(pod["status"][kEvictions].AsInt());
  return number == 0 ? UidOf(pod) : fmt::format("{}-{}", UidOf(pod), number);
}

std::int64_t CountRuns(const Value& pod) {
  return pod["status"][kEvictions].AsInt() +
         (AnnotationOf(pod, kAllocationAnnotation).empty() && pod["status"]["hostIP"].is_null() ? 0 : 1);
}

bool IsEvicted(const Value& pod) {
  const Value* cause = FindCondition(pod, kDisrupted);
  return cause != nullptr && (*cause)["reason"].text() == kPreempted;
}

bool IsLeaving(const Value& pod) { return IsBeingDeleted(pod) || FindCondition(pod, kDisrupted) != nullptr; }

bool IsBeingDeleted(const Value& object) { return !object["metadata"]["deletionTimestamp"].is_null(); }

}  // namespace berth::inline api
