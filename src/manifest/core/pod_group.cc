#include "manifest/core/pod_group.h"

#include <algorithm>

#include "api/object.h"
#include "manifest/core/pod.h"

namespace berth::manifest {
namespace {

PodGroupName ReadInferenceGroup(const Field& pod) {
  const Field labels = pod["metadata"]["labels"];
  if (!labels[kInferenceServiceLabel] || !labels[kInferenceGenerationLabel]) return {};
  for (const Value& container : pod.value()["spec"]["containers"].items()) {
    for (const Value& variable : container["env"].items()) {
      if (variable["name"].text() != kInferenceNodesVariable) continue;
      return {labels[kInferenceServiceLabel].Text() + "-" + labels[kInferenceGenerationLabel].Text(),
              std::clamp<std::int64_t>(variable["value"].AsInt(), 1, kMaxReplicas), true};
    }
  }
  return {};
}

}  // namespace

PodGroupName ReadPodGroupName(const Field& pod) {
  const Field labels = pod["metadata"]["labels"];
  const Field annotations = pod["metadata"]["annotations"];
  if (std::string name = labels[kPodGroupLabel].Text(annotations[kPodGroupLabel].Text()); !name.empty()) {
    // Kueue marks a group so when its pods are made one after another, as a StatefulSet's are.
    if (annotations["kueue.x-k8s.io/pod-group-fast-admission"].value().IsTrue()) return {};
    return {std::move(name), annotations[kPodGroupSizeAnnotation].Required().Integer(1, kMaxReplicas).value_or(1)};
  }
  for (const Field& name : {pod["spec"]["schedulingGroup"]["podGroupName"], labels["scheduling.x-k8s.io/pod-group"],
                            annotations["scheduling.k8s.io/group-name"],
                            annotations["scheduling.volcano.sh/group-name"], annotations["pod-group-name"]}) {
    if (name.filled()) return {name.Text(), 0, true};
  }
  return ReadInferenceGroup(pod);
}

PodGroup ReadPodGroup(const Field& object) {
  const Field spec = object["spec"];
  if (spec["queue"].Text() != "default")
    spec["queue"].WarnUnhonoured(fmt::format("give the pods the label {}", kQueueLabel));
  spec["priorityClassName"].WarnUnhonoured("the pods' own priority counts");
  for (const char* field : {"subGroups", "subGroupPolicy", "minTaskMember", "minSubGroup"})
    spec[field].WarnUnhonoured("the group starts with minMember pods of any kind");
  for (const char* field : {"topologyConstraint", "networkTopology", "schedulingConstraints"})
    spec[field].WarnUnhonoured("give the pods the annotation kueue.x-k8s.io/podset-required-topology");
  spec["minResources"].WarnUnhonoured("the group starts once minMember pods fit");
  spec["scheduleTimeoutSeconds"].WarnUnhonoured("the group holds nothing while it waits");
  for (const char* field : {"resourceClaims", "disruptionMode", "preemptibility"})
    spec[field].WarnUnhonoured("the group is placed and evicted as a whole");
  const Field least = spec["minMember"] ? spec["minMember"] : spec["schedulingPolicy"]["gang"]["minCount"];
  return {std::max<std::int64_t>(least.Integer(0, kMaxReplicas).value_or(1), 1)};
}

}  // namespace berth::manifest
