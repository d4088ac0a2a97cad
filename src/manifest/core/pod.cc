#include "manifest/core/pod.h"

#include <algorithm>
#include <set>

#include "api/object.h"
#include "manifest/core/attempts.h"
#include "manifest/core/foreign_shares.h"
#include "manifest/core/metadata.h"
#include "manifest/core/pod_constraints.h"
#include "manifest/core/selectors.h"
#include "manifest/core/usage_annotations.h"
#include "manifest/kueue/queues.h"
#include "manifest/kueue/topology_request.h"

namespace berth::manifest {
namespace {

constexpr std::string_view kPodFields =
    "volumes initContainers containers ephemeralContainers restartPolicy terminationGracePeriodSeconds "
    "activeDeadlineSeconds dnsPolicy nodeSelector serviceAccountName serviceAccount automountServiceAccountToken "
    "nodeName hostNetwork hostPID hostIPC shareProcessNamespace securityContext imagePullSecrets hostname subdomain "
    "affinity schedulerName tolerations hostAliases priorityClassName priority dnsConfig readinessGates "
    "runtimeClassName enableServiceLinks preemptionPolicy overhead topologySpreadConstraints setHostnameAsFQDN os "
    "hostUsers schedulingGates resourceClaims resources hostnameOverride workloadRef schedulingGroup";

std::vector<Container> ReadContainers(const Field& spec) {
  std::vector<Container> containers;
  std::set<std::string> names;
  for (const Field& list : {spec["initContainers"], spec["containers"].Required()}) {
    for (const Field& entry : list.Items()) {
      // Containers over the limit are still read, since a running pod holds the resources that they request.
      if (containers.size() == kMaxContainers)
        list.Error(fmt::format("the pod has over {} containers, which is the limit; split it", kMaxContainers));
      const std::string& name = containers.emplace_back(ReadContainer(entry, list.name() == "initContainers")).name;
      if (const Status valid = CheckName(name); !valid && !name.empty()) entry["name"].Error(valid.error().message);
      if (!names.insert(name).second)
        entry["name"].Error(fmt::format("two containers are named {}; rename one", Quoted(name)));
    }
  }
  return containers;
}

// Describes an unsupported field in the pod, or returns "". Such a pod stays pending, as it could be placed wrongly.
std::string FindUnhonoured(const Field& pod) {
  const Field spec = pod["spec"];
  std::string found;
  const auto refuse = [&](const Field& field, std::string_view name) {
    if (!field.filled()) return;
    found = fmt::format("berth does not honour {}; remove it, or the pod will not start", name);
    field.Warn(found);
  };
  for (const Field& volume : spec["volumes"].Items()) {
    // Kubernetes keeps pods that mount the same disk of these types on separate nodes; berth does not.
    for (const char* disk : {"awsElasticBlockStore", "gcePersistentDisk", "iscsi", "rbd"})
      refuse(volume[disk], fmt::format("a volume of type {} without a claim", disk));
  }
  refuse(spec["workloadRef"], "workloadRef");
  return found;
}

void ReadClaimReferences(const Field& spec, PodSpec& pod) {
  constexpr size_t kMaxClaims = 100;
  for (const Field& entry : spec["resourceClaims"].ItemsUpTo(kMaxClaims)) {
    entry.Expect("name resourceClaimName resourceClaimTemplateName");
    const ClaimReference& reference = pod.resource_claims.emplace_back(
        entry["name"].Required().Text(), entry["resourceClaimName"].Text(), entry["resourceClaimTemplateName"].Text());
    if (reference.claim.empty() == reference.claim_template.empty())
      entry.Error("an entry of resourceClaims has either resourceClaimName or resourceClaimTemplateName");
  }
  for (const Container& container : pod.containers) {
    for (const auto& [resource, amount] : container.requests)
      pod.names_device_class |= amount > 0 && resource.starts_with(kClassResourcePrefix);
  }
}

// A key for the user that the pod runs as. Without runAsUser the image decides, so each image counts as its own user.
std::uint32_t ReadUser(const Value& pod, const std::vector<Container>& containers) {
  if (const std::string& submitter = AnnotationOf(pod, kUserAnnotation); !submitter.empty())
    return UserKey(Split(submitter, ':').front());
  const auto wants_gpus = [](const Container& container) {
    return container.role == Container::Role::kMain &&
           std::ranges::any_of(container.requests, IsGpuResource, &Resources::value_type::first);
  };
  const auto first = std::ranges::find_if(containers, wants_gpus);
  for (const Value& container : pod["spec"]["containers"].items()) {
    if (first != containers.end() && container["name"].text() != first->name) continue;
    const Value& own = container["securityContext"]["runAsUser"];
    const std::string& uid = (own.is_null() ? pod["spec"]["securityContext"]["runAsUser"] : own).text();
    return UserKey(uid.empty() ? "image " + container["image"].text() : uid);
  }
  return UserKey("");
}

}  // namespace

std::optional<std::int64_t> ReadDeadline(const Field& pod_or_job) {
  const auto deadline = pod_or_job["spec"]["activeDeadlineSeconds"].Integer(1, kMaxInt32);
  const auto in_all = pod_or_job["metadata"]["labels"][kTimeLimitLabel].Integer(1, kMaxInt32);
  if (!in_all) return deadline;
  const std::int64_t left =
      *in_all - std::clamp<std::int64_t>(pod_or_job.value()["status"][kSecondsRun].AsInt(), 0, *in_all - 1);
  return std::min(left, deadline.value_or(left));
}

Resources RequestsOf(const PodSpec& pod) {
  Resources requests = SumRequests(pod.containers);
  for (const auto& [resource, amount] : pod.pod_requests) requests[resource] = amount;
  AddTo(requests, pod.overhead);
  return requests;
}

std::int64_t LimitOf(const Value& pod, const char* resource) {
  Findings ignored;
  const Field spec = Field(pod, ignored)["spec"];
  const auto limit_in = [&](const Field& part) { return part["resources"]["limits"][resource].Amount(resource); };
  if (limit_in(spec) > 0) return limit_in(spec);
  std::vector<Container> containers;
  for (const Field& list : {spec["initContainers"], spec["containers"]}) {
    for (const Field& entry : list.Items()) {
      if (limit_in(entry) == 0) return 0;
      containers.emplace_back(ReadContainer(entry, list.name() == "initContainers")).requests = {
          {resource, limit_in(entry)}};
    }
  }
  return AmountOf(SumRequests(containers), resource);
}

bool WantsGpus(const PodSpec& pod) {
  const auto is_gpu = [](const auto& request) { return request.second > 0 && IsGpuResource(request.first); };
  return !pod.gpu_request.share.whole() || std::ranges::any_of(SumRequests(pod.containers), is_gpu);
}

bool IsForBerth(const PodSpec& pod) {
  return WantsGpus(pod) || pod.has_claims() || !pod.profile.empty() || !pod.queue.empty() ||
         (!pod.group.name.empty() && !pod.group.is_minimum);
}

bool AsksForShares(const Value& pod) {
  const auto asks = [](const Value& container) { return container["resources"]["limits"][kShareResource].AsInt() > 0; };
  return std::ranges::any_of(pod["spec"]["initContainers"].items(), asks) ||
         std::ranges::any_of(pod["spec"]["containers"].items(), asks);
}

void ApplyResizes(const Value& pod, PodSpec& spec) {
  Findings ignored;
  // A resize that the kubelet has found infeasible will never happen, so then only the status counts.
  const bool is_infeasible = ConditionOf(pod, "PodResizePending")["reason"].text() == "Infeasible" ||
                             pod["status"]["resize"].text() == "Infeasible";
  const auto apply = [&](const Field& status, Resources& requests) {
    Resources held = status["allocatedResources"].Amounts();
    RaiseTo(held, status["resources"]["requests"].Amounts());
    for (const char* resizable : {kCpu, kMemory}) {
      if (is_infeasible && status["resources"]) requests.erase(resizable);
    }
    RaiseTo(requests, held);
  };
  const Field status = Field(pod, ignored)["status"];
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Field& entry : status[list].Items()) {
      const auto container = std::ranges::find(spec.containers, entry["name"].Text(), &Container::name);
      if (container != spec.containers.end()) apply(entry, container->requests);
    }
  }
  if (!spec.pod_requests.empty()) apply(status, spec.pod_requests);
}

PodSpec ReadPod(const Field& pod) {
  constexpr std::int64_t kDefaultGraceSeconds = 30;
  const Field spec = pod["spec"];
  const Field labels = pod["metadata"]["labels"];
  const Field annotations = pod["metadata"]["annotations"];
  spec.Expect(kPodFields);
  spec["affinity"].Expect("nodeAffinity podAffinity podAntiAffinity");
  for (const char* list : {"requests", "limits"}) {
    for (const Field& amount : spec["resources"][list].Members()) {
      if (IsGpuResource(amount.name()))
        amount.Warn("Kubernetes gives GPUs to containers, not to a whole pod; indent resources under a container");
    }
  }
  const std::string restart = spec["restartPolicy"].Choice("Always OnFailure Never");

  PodSpec result{
      .containers = ReadContainers(spec),
      .pod_requests = ReadRequests(spec["resources"]),
      .overhead = spec["overhead"].Amounts(),
      .rules = {.node_name = spec["nodeName"].Text(),
                .selector = SelectorOf(spec["nodeSelector"].TextMap()),
                .tolerations = ReadTolerations(spec["tolerations"])},
      .constraints = ReadPodConstraints(pod),
      .claims = ReadClaims(pod),
      .gpu_request = ReadGpuRequest(annotations),
      .fabric = ReadTopologyRequest(annotations),
      .submitter = annotations[kUserAnnotation].Text(annotations[kOwnerAnnotation].value().text()),
      .queue = labels[kQueueLabel].Text(),
      .profile = annotations[kProfileAnnotation].Text(),
      .profile_namespace = annotations[kProfileNamespaceAnnotation].Text(),
      .workload_priority_class = labels[kPriorityClassLabel].Text(),
      .priority_class = spec["priorityClassName"].Text(),
      .priority = spec["priority"].Integer(-kMaxInt32 - 1, kMaxInt32),
      .may_preempt = ReadMayPreempt(spec["preemptionPolicy"]),
      .unhonoured = FindUnhonoured(pod),
      .restart = restart == "Always"  ? RestartPolicy::kAlways
                 : restart == "Never" ? RestartPolicy::kNever
                                      : RestartPolicy::kOnFailure,
      .grace_seconds = spec["terminationGracePeriodSeconds"].Integer(0, kMaxInt32).value_or(kDefaultGraceSeconds),
      .deadline_seconds = ReadDeadline(pod),
      .checkpoint_every = ReadCheckpointPeriod(annotations[kCheckpointEveryAnnotation]),
      .refuses_moves = annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"].value().text() == "false" ||
                       annotations["karpenter.sh/do-not-disrupt"].value().text() == "true",
  };
  // A pod-level limit stands in for a request only where no container states one.
  for (const auto& [resource, amount] : SumRequests(result.containers)) {
    if (!spec["resources"]["requests"][resource]) result.pod_requests.erase(resource);
  }
  ReadClaimReferences(spec, result);
  result.user = ReadUser(pod.value(), result.containers);
  ReadNodeAffinity(spec["affinity"]["nodeAffinity"], result.rules);
  annotations[kRdmaAnnotation].CheckChoice("auto host none");
  if (annotations[kRdmaAnnotation].value().text() == "none" && !result.fabric)
    result.fabric = TopologyRequest{.level = kHostnameLabel};  // Over TCP, a gang may as well span fabrics.
  if (const Field place = annotations[kCheckpointAnnotation]) {
    if (const auto valid = ParseCheckpoint(place.Text()); !valid) place.Error(valid.error().message);
  }
  result.group = ReadPodGroupName(pod);
  if (const Share foreign = ReadForeignShare(pod); result.gpu_request.share.whole()) result.gpu_request.share = foreign;
  for (const Field& queue :
       {labels["kai.scheduler/queue"], labels["runai/queue"], annotations["scheduling.volcano.sh/queue-name"]}) {
    if (result.queue.empty()) queue.WarnUnhonoured(fmt::format("name a LocalQueue in the label {}", kQueueLabel));
  }
  for (const Field& gate : spec["schedulingGates"].Items()) {
    // Kueue's scheduling gates are ignored, since berth makes the admission decision itself.
    const std::string name = gate["name"].Required().Text();
    if (!name.starts_with("kueue.x-k8s.io/")) result.gates.push_back(name);
  }
  return result;
}

}  // namespace berth::manifest
