#include "controller/webhook/webhook.h"

#include <algorithm>

#include "api/requests.h"
#include "checks/checks.h"
#include "controller/webhook/rdma_choice.h"
#include "document/json.h"
#include "manifest/core/attempts.h"
#include "manifest/core/metadata.h"
#include "manifest/core/nodes.h"
#include "manifest/core/selectors.h"
#include "manifest/core/usage_annotations.h"
#include "workloads/lifecycle.h"
#include "workloads/notebook.h"
#include "workloads/owner.h"
#include "workloads/suspension.h"
#include "workloads/torchrun_job.h"

namespace berth::controller {
namespace {

constexpr size_t kMaxWarnings = 8;

void Fill(Value& map, std::string_view key, Value value) {
  if (map[key].is_null()) map.At(key) = std::move(value);
}

void AddTolerations(Value& pod, const std::vector<Toleration>& tolerations) {
  Findings ignored;
  const std::vector<Toleration> own = manifest::ReadTolerations(Field(pod, ignored)["spec"]["tolerations"]);
  for (const Toleration& toleration : tolerations) {
    if (std::ranges::count(own, toleration) == 0)
      pod.At("spec").At("tolerations").Append(manifest::WriteToleration(toleration));
  }
}

// As in manifest/catalog.cc, the profile fills in what the pod leaves open.
Status ApplyProfile(const manifest::HardwareProfile& profile, const manifest::PodSpec& spec, Value& pod) {
  if (pod["spec"]["containers"].items().empty()) return {};
  for (const auto& [resource, amount] : profile.defaults) {
    Value& resources = pod.At("spec").At("containers").items().front().At("resources");
    if (amount == 0 || !resources["requests"][resource].is_null() || !resources["limits"][resource].is_null()) continue;
    resources.At("requests").At(resource) = FormatQuantity(resource, amount);
    const bool needs_limit = resource.find('/') != std::string::npos || resource.starts_with("hugepages-");
    if (needs_limit) resources.At("limits").At(resource) = FormatQuantity(resource, amount);
  }
  for (const auto& [key, value] : profile.node_selector) {
    Fill(pod.At("spec").At("nodeSelector"), key, value);
    if (pod["spec"]["nodeSelector"][key].text() != value)
      return Fail("its nodeSelector and its profile ask for different values of {}; remove one", key);
  }
  AddTolerations(pod, profile.tolerations);
  if (!profile.queue.empty()) Fill(pod.At("metadata").At("labels"), kQueueLabel, profile.queue);
  if (!profile.priority_class.empty())
    Fill(pod.At("metadata").At("labels"), kPriorityClassLabel, profile.priority_class);
  const manifest::GpuRequest& gpu_request = profile.gpu_request;
  if (!spec.gpu_request.isolation && gpu_request.isolation)
    Annotate(pod, kIsolationAnnotation, std::string(kIsolationNames[static_cast<size_t>(*gpu_request.isolation)]));
  if (spec.gpu_request.share.whole() && gpu_request.share.memory.value > 0)
    Annotate(pod, kGpuMemoryAnnotation, FormatQuantity(kMemory, gpu_request.share.memory.value));
  if (spec.gpu_request.share.whole() && gpu_request.share.fraction.value > 0)
    Annotate(pod, kGpuFractionAnnotation, FormatQuantity(kGpu, gpu_request.share.fraction.value));
  if (!spec.gpu_request.link && gpu_request.link)
    Annotate(pod, kGpuLinkAnnotation, gpu_request.link == Link::kNvLink ? "nvlink" : "numa");
  Annotate(pod, kAppliedProfileAnnotation, spec.profile);
  return {};
}

// The kubelet calls the agent only for a resource that a container asks for, and counts each nvidia.com/gpu as a card.
void AskForShares(Value& pod) {
  for (const char* list : {"initContainers", "containers"}) {
    if (!pod["spec"][list].is_list()) continue;
    for (Value& container : pod.At("spec").At(list).items()) {
      for (const char* side : {"limits", "requests"}) {
        if (const Value gpus = container["resources"][side][kGpu]; !gpus.is_null() && gpus.text() != "0") {
          container.At("resources").At(side).Erase(kGpu);
          container.At("resources").At(side).At(kShareResource) = gpus;
        }
      }
    }
  }
  if (manifest::AsksForShares(pod) || pod["spec"]["containers"].items().empty()) return;
  for (const char* side : {"limits", "requests"})
    pod.At("spec").At("containers").items().front().At("resources").At(side).At(kShareResource) = "1";
}

bool MayBeMpsClient(const manifest::PodSpec& spec, const engine::Fleet& fleet) {
  const auto has_mps_slots = [&](engine::NodeId node) { return fleet.at(node).node->sharing.mps; };
  return spec.gpu_request.isolation == Isolation::kMps ||
         (spec.gpu_request.share.whole() && manifest::WantsGpus(spec) &&
          std::ranges::any_of(fleet.nodes_with_issues(), has_mps_slots));
}

// Adds a preStop sleep, during which the agent ends the pod's GPU work; see agent/mps_terminator.h.
void PauseBeforeSigterm(Value& pod) {
  constexpr std::int64_t kSeconds = 2;
  if (!pod["spec"]["containers"].is_list() || pod["spec"]["terminationGracePeriodSeconds"].AsInt(kSeconds) < kSeconds)
    return;
  for (Value& container : pod.At("spec").At("containers").items())
    Fill(container.At("lifecycle"), "preStop", Value::Map({{"sleep", Value::Map({{"seconds", kSeconds}})}}));
}

// The tolerations that the pod gets whichever flavors it is assigned. A toleration from just one flavor would let the
// pod onto that flavor's nodes under another flavor's quota.
std::vector<Toleration> SureTolerations(const Policy& policy, const std::string& ns, const manifest::PodSpec& spec) {
  const LocalQueue* local = policy.FindLocalQueue(ns, LocalQueueName(spec.queue));
  const auto queue = local != nullptr ? policy.cluster_queues.find(local->cluster_queue) : policy.cluster_queues.end();
  if (queue == policy.cluster_queues.end() || !policy.WhyInactive(queue->second).empty()) return {};
  const Resources requests = manifest::RequestsOf(spec);
  std::vector<Toleration> sure;
  for (const ResourceGroup& group : queue->second.groups) {
    if (group.flavors.empty() ||
        std::ranges::none_of(group.covered, [&](const auto& each) { return AmountOf(requests, each) > 0; }))
      continue;
    for (const Toleration& toleration : policy.flavors.at(group.flavors.front().flavor).tolerations) {
      const auto has_it = [&](const FlavorQuota& each) {
        return std::ranges::count(policy.flavors.at(each.flavor).tolerations, toleration) > 0;
      };
      if (std::ranges::all_of(group.flavors, has_it) && std::ranges::count(sure, toleration) == 0)
        sure.push_back(toleration);
    }
  }
  return sure;
}

class Reviewer {
 public:
  Reviewer(const Value& request, scheduler::Scheduler& scheduler)
      : request_(request), scheduler_(scheduler), object_(request["object"]) {
    object_.At("metadata").At("namespace") = request["namespace"];
  }

  Value Answer() {
    const bool is_pod = object_["kind"].text() == "Pod";
    const Status allowed = is_pod ? ReviewPod() : ReviewOwner();
    Value response = Value::Map({{"uid", request_["uid"]}, {"allowed", allowed.has_value()}});
    if (!allowed) response.At("status") = Value::Map({{"code", 400}, {"message", allowed.error().message}});
    for (const Finding& finding : findings_.Sorted()) Warn(finding.message);
    // Objects that a controller creates get no warnings, since nobody would see them.
    for (size_t i = 0; i < std::min(warnings_.size(), kMaxWarnings) && !OwnerOf(object_); ++i)
      response.At("warnings").Append(fmt::format("{}{}", kWebhookPrefix, warnings_[i]));
    Value patch = Value::List();
    for (const char* part : {"labels", "annotations"})
      AddChange(patch, fmt::format("/metadata/{}", part), request_["object"]["metadata"][part],
                object_["metadata"][part]);
    for (const Value::Key& key : object_["spec"].keys())
      AddChange(patch, "/spec/" + key.name, request_["object"]["spec"][key.name], object_["spec"][key.name]);
    if (allowed && !patch.items().empty()) {
      response.At("patchType") = "JSONPatch";
      response.At("patch") = ToBase64(ToJson(patch));
    }
    return response;
  }

 private:
  static void AddChange(Value& patch, const std::string& path, const Value& was, const Value& is) {
    if (was != is) patch.Append(Value::Map({{"op", "add"}, {"path", path}, {"value", is}}));
  }

  void Warn(const std::string& warning) {
    if (!warning.empty() && !Contains(warnings_, warning)) warnings_.push_back(warning);
  }

  void WarnIfHopeless(const std::vector<workloads::GangRole>& roles) {
    const auto wait = findings_.has_error() ? std::nullopt : scheduler_.WhyHopeless(roles);
    if (wait)
      Warn((wait->reason == Reason::kNeverFits ? "it can never start with today's nodes and quotas: " : "") +
           wait->message);
  }

  Status ReviewPod() {
    Value& pod = object_;
    const std::string ns = request_["namespace"].text();
    for (const char* key : {kAllocationAnnotation, kGpusAnnotation})
      RemoveAnnotation(pod, key);  // A manifest copied from a running pod has these.
    manifest::CheckMetadata(Field(pod, findings_)["metadata"]);
    manifest::PodSpec spec = manifest::ReadPod(Field(pod, findings_));
    if (!spec.profile.empty()) {
      const manifest::HardwareProfile* profile =
          BERTH_TRY(scheduler_.catalog().FindProfile(spec.profile, spec.profile_namespace, ns));
      BERTH_TRY(ApplyProfile(*profile, spec, pod));
      spec = manifest::ReadPod(Field(pod, findings_));
    }
    if (!manifest::IsForBerth(spec) || !spec.rules.node_name.empty()) return {};
    const std::string scheduler = pod["spec"]["schedulerName"].text();
    if (!spec.unhonoured.empty() && !manifest::WantsGpus(spec) && scheduler != kBerth) {
      findings_ = {};
      Warn(spec.unhonoured.substr(0, spec.unhonoured.find(';')) + ", so it leaves this pod to " + scheduler +
           ", outside any queue");
      return {};
    }
    if (scheduler != kBerth && scheduler != "default-scheduler")
      Warn(fmt::format("berth schedules this pod in place of {}, so that quota binds it", Quoted(scheduler)));
    pod.At("spec").At("schedulerName") = kBerth;
    if (!spec.gpu_request.share.whole()) AskForShares(pod);
    if (MayBeMpsClient(spec, scheduler_.fleet())) PauseBeforeSigterm(pod);
    AddTolerations(pod, SureTolerations(scheduler_.catalog().policy(), ns, spec));
    // Have the kubelet enforce the time limit, since reservations rely on it.
    if (spec.deadline_seconds) pod.At("spec").At("activeDeadlineSeconds") = *spec.deadline_seconds;
    const std::string checkpoint = AnnotationOf(pod, kCheckpointAnnotation);
    if (!checkpoint.empty() || workloads::CanBeSuspended(OwnerOf(pod).value_or(ObjectKey{}).kind))
      manifest::PrepareForAttempts(pod, checkpoint);
    Warn(ProvideRdma(pod, std::clamp<std::int64_t>(workloads::CountRanks(pod), 1, manifest::kMaxNodes), scheduler_));
    NameOwner(pod);
    if (!OwnerOf(pod)) WarnIfHopeless({{pod, 1}});
    return {};
  }

  // Records the creating user, for billing. A controller's pods get the user from their template, or not at all.
  void NameOwner(Value& pod) {
    const std::string& user = request_["userInfo"]["username"].text();
    if (request_["operation"].text() == "CREATE" && !OwnerOf(object_) && !user.empty())
      Annotate(pod, manifest::kOwnerAnnotation, user);
  }

  // Copies an owner's label or annotation to its template, and keeps it current. A template's own annotation stays.
  void PassOn(Value& pod, const char* part, const char* key, bool overrides) {
    const Value now = object_["metadata"][part][key];
    const Value& before = request_["oldObject"]["metadata"][part][key];
    const Value& own = pod["metadata"][part][key];
    if (own == now || (!own.is_null() && own != before && (now.is_null() || !overrides))) return;
    Value& map = pod.At("metadata").At(part);
    if (now.is_null()) {
      map.Erase(key);
    } else {
      map.At(key) = now;
    }
  }

  void PassOnTo(Value& pod) {
    for (const char* key : workloads::kInheritedLabels) PassOn(pod, "labels", key, true);
    for (const char* key : workloads::kInheritedAnnotations) PassOn(pod, "annotations", key, false);
  }

  // Ignores a suspension of a queued Job, as by reapplying its manifest: it would resume at once, restarting its pods.
  void ReviewSuspension() {
    Findings ignored;
    const Value pod = workloads::SamplePodOf(object_);
    if (workloads::IsExternallyManaged(object_) || workloads::IsHeld(object_) ||
        !AnnotationOf(object_, kPreemptedAnnotation).empty() ||
        !workloads::IsTakenByQueue(scheduler_.catalog(), manifest::ReadPod(Field(pod, ignored)),
                                   request_["namespace"].text()))
      return;
    Value& spec = object_.At("spec");
    workloads::SuspensionIn(object_, KeyOf(object_).kind).At("suspend") =
        workloads::SuspendFlagOf(request_["oldObject"]).IsTrue();
    if (const Value& limit = spec["activeDeadlineSeconds"];
        !limit.is_null() && limit.text() == AnnotationOf(object_, kDeadlineAnnotation))
      spec.At("activeDeadlineSeconds") = request_["oldObject"]["spec"]["activeDeadlineSeconds"];
    Warn(fmt::format("its queue runs this {}, so it is not suspended; to pause it, also annotate it with {}=true",
                     KeyOf(object_).kind, workloads::kHoldAnnotation));
  }

  Status ReviewOwner() {
    if (object_["kind"].text() == "Job" && request_["operation"].text() == "UPDATE") {
      ReviewSuspension();
      return {};
    }
    if (workloads::IsSetKind(object_["kind"].text())) return ReviewSet();
    if (object_["kind"].text() == "Notebook") return ReviewNotebook();
    PassOnTo(object_.At("spec").At("template"));
    const bool is_job = object_["kind"].text() == "Job";

    const Field owner(object_, findings_);
    manifest::CheckMetadata(owner["metadata"]);
    manifest::CheckMetadata(owner["spec"]["template"]["metadata"]);
    const workloads::OwnerSpec spec = is_job ? workloads::ReadOwner(owner) : workloads::OwnerSpec{};
    Value pod = workloads::PodTemplate(object_, spec);
    if (!manifest::IsForBerth(manifest::ReadPod(Field(pod, findings_)))) return {};
    if (is_job) NameOwner(object_.At("spec").At("template"));
    const std::int64_t count = spec.gang ? std::max<std::int64_t>(workloads::WantedPods(spec, 0), 1) : 1;
    WarnIfHopeless({{pod, count}});
    Warn(ProvideRdma(pod, count, scheduler_));
    return {};
  }

  Status ReviewNotebook() {
    if (AnnotationOf(object_, workloads::kCreatorAnnotation).empty())
      Annotate(object_, workloads::kCreatorAnnotation, request_["userInfo"]["username"].text());
    const Field notebook(object_, findings_);
    manifest::CheckMetadata(notebook["metadata"]);
    workloads::ReadOwner(notebook);
    const Value pod = workloads::PodTemplate(object_, {});
    if (manifest::IsForBerth(manifest::ReadPod(Field(pod, findings_)))) WarnIfHopeless({{pod, 1}});
    return {};
  }

  // Roles without GPUs become berth's too, so that they start with the rest.
  Status ReviewSet() {
    const workloads::SetSpec spec = workloads::ReadSet(Field(object_, findings_));
    if (spec.CountPods() > checks::kMaxPods) return {};
    const std::vector<workloads::GangRole> roles = workloads::RolesOf(object_, spec);
    const auto is_for_berth = [&](const workloads::GangRole& role) {
      return manifest::IsForBerth(manifest::ReadPod(Field(role.pod, findings_)));
    };
    const auto names_berth = [](const Field& pod) { return pod["spec"]["schedulerName"].Text() == kBerth; };
    const Value& old = request_["oldObject"];
    Findings ignored;
    // Templates are immutable, or changing them restarts the pods. So a set created without berth is left as it is.
    if (old.is_null() ? std::ranges::none_of(roles, is_for_berth)
                      : std::ranges::none_of(workloads::TemplatesOf(Field(old, ignored)), names_berth)) {
      findings_ = {};
      return {};
    }
    for (Value* pod : workloads::TemplatesIn(object_)) {
      PassOnTo(*pod);
      NameOwner(*pod);
      pod->At("spec").At("schedulerName") = kBerth;
    }
    if (!old.is_null() && workloads::SuspendFlagOf(object_).IsTrue() && !workloads::SuspendFlagOf(old).IsTrue())
      ReviewSuspension();
    if (old.is_null() && std::ranges::all_of(spec.roles, &std::string::empty, &workloads::ReplicaRole::after))
      WarnIfHopeless(roles);
    return {};
  }

  const Value& request_;
  scheduler::Scheduler& scheduler_;
  Value object_;
  Findings findings_;
  Strings warnings_;
};

}  // namespace

Value Review(const Value& review, scheduler::Scheduler& scheduler) {
  return Value::Map({{"apiVersion", "admission.k8s.io/v1"},
                     {"kind", "AdmissionReview"},
                     {"response", Reviewer(review["request"], scheduler).Answer()}});
}

}  // namespace berth::controller
