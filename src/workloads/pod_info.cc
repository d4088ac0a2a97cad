#include "workloads/pod_info.h"

namespace berth::workloads {

PodInfo::PodInfo(const Value& pod, Membership of_pod)
    : object(pod), key(KeyOf(pod)), membership(std::move(of_pod)), is_leaving(IsLeaving(pod)) {
  Findings findings;
  spec = manifest::ReadPod(Field(pod, findings));
  error = findings.first_error();
  if (membership.pod_group.empty()) spec.group = {.size = membership.gang_size.value_or(0)};
  if (spec.fabric && spec.fabric->pod_set_group.empty()) spec.fabric->pod_set_group = membership.role;
  if (membership.is_suspect) spec.suspect = UserKey(membership.owner.value_or(key).Title() + "/" + key.ns);
}

}  // namespace berth::workloads
