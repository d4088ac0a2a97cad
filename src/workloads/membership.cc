#include "workloads/membership.h"

#include <algorithm>

#include "manifest/core/pod_group.h"
#include "model/quantity.h"

namespace berth::workloads {

std::optional<ObjectKey> RecordedTopOf(const Value& pod) {
  const std::string& top = AnnotationOf(pod, kTopOwnerAnnotation);
  const size_t slash = top.find('/');
  if (slash == std::string::npos) return std::nullopt;
  return ObjectKey{top.substr(0, slash), KeyOf(pod).ns, top.substr(slash + 1)};
}

void RecordTop(const ObjectKey& top, Value& pod) { Annotate(pod, kTopOwnerAnnotation, top.kind + "/" + top.name); }

Membership MembershipOf(const Value& pod) {
  const Value& annotations = pod["metadata"]["annotations"];
  Findings ignored;
  const bool is_in_set = !annotations[kRoleAnnotation].is_null();
  const std::string& suspended = annotations[kSuspendedAnnotation].text();
  return {.owner = OwnerOf(pod),
          .owner_uid = OwnerUidOf(pod),
          .top = RecordedTopOf(pod),
          .pod_group = is_in_set ? "" : manifest::ReadPodGroupName(Field(pod, ignored)).name,
          .in_gang = annotations[kGangAnnotation].IsTrue(),
          .is_independent =
              OwnerOf(pod).value_or(ObjectKey{}).kind == "Job" && !is_in_set && !annotations[kGangAnnotation].IsTrue(),
          .gang_size = ParseInt(annotations[kGangSizeAnnotation].text()),
          .gang_part = annotations[kGangPartAnnotation].text(),
          .role = annotations[kRoleAnnotation].text(),
          .role_size = ParseInt(annotations[kRoleSizeAnnotation].text()),
          .gang_since = ParseTime(annotations[kSinceAnnotation].text()),
          .arrival = annotations[kArrivalAnnotation].AsInt(),
          .time_limit_seconds = std::clamp<std::int64_t>(annotations[kTimeLimitAnnotation].AsInt(), 0, kMaxInt32),
          .suspension = suspended == "held"   ? Suspension::kHeld
                        : suspended == "true" ? Suspension::kUntilQueued
                                              : Suspension::kNone,
          .is_suspect = !annotations[kGpuFaultsAnnotation].is_null()};
}

void RecordMembership(const Membership& membership, Value& pod) {
  const auto record = [&](const char* key, const std::string& value) {
    RemoveAnnotation(pod, key);
    if (!value.empty()) Annotate(pod, key, value);
  };
  record(kGangAnnotation, membership.in_gang ? "true" : "");
  record(kSuspendedAnnotation, membership.suspension == Suspension::kHeld          ? "held"
                               : membership.suspension == Suspension::kUntilQueued ? "true"
                                                                                   : "");
  record(kSinceAnnotation, membership.gang_since ? FormatTime(*membership.gang_since) : "");
  record(kTimeLimitAnnotation, membership.time_limit_seconds > 0 ? std::to_string(membership.time_limit_seconds) : "");
  record(kRoleAnnotation, membership.role);
  record(kRoleSizeAnnotation, membership.role_size ? std::to_string(*membership.role_size) : "");
  record(kGangPartAnnotation, membership.gang_part);
  record(kGangSizeAnnotation, membership.gang_size ? std::to_string(*membership.gang_size) : "");
}

}  // namespace berth::workloads
