#include "standalone/server/time_limits.h"

#include "standalone/pod_edits.h"
#include "workloads/owner.h"
#include "workloads/sweep.h"

namespace berth::standalone {

Value FollowJobDeadline(Value& job, Value existing) {
  const Value before = existing["spec"][kDeadline];
  const Value wanted = job["spec"][kDeadline];
  const Value stated = job["spec"]["template"]["spec"][kDeadline];
  if (before.is_null() || existing["spec"]["template"]["spec"][kDeadline] != before) return existing;
  const bool is_the_copy =
      stated == before && (!wanted.is_null() || !AnnotationOf(existing, kSubmissionAnnotation).empty());
  if (!is_the_copy && stated.AsInt() > wanted.AsInt()) return existing;
  for (Value* each : {&job, &existing}) {
    Value& pod = each->At("spec").At("template").At("spec");
    pod.At(kDeadline) = wanted;
    if (wanted.is_null()) pod.Erase(kDeadline);
  }
  return existing;
}

void SetTimeLimit(Value& job, Seconds limit) {
  const bool has_own = !job["spec"][kDeadline].is_null();
  const bool pods_have_one = !job["spec"]["template"]["spec"][kDeadline].is_null();
  const bool is_from_run = !AnnotationOf(job, kSubmissionAnnotation).empty();
  const bool is_for_each_pod =
      pods_have_one || workloads::IsSweep(job) || (is_from_run && job["spec"]["backoffLimit"].AsInt() > 0);
  if (is_for_each_pod || is_from_run) job.At("spec").At("template").At("spec").At(kDeadline) = limit.count();
  if (has_own || !is_for_each_pod) job.At("spec").At(kDeadline) = limit.count();
}

std::vector<Value> PassOnDeadlines(store::Store& store, const Value& job) {
  Findings ignored;
  std::vector<Value> changed;
  const Value model = workloads::PodTemplate(job, workloads::ReadOwner(Field(job, ignored)));
  for (Value& pod : store.OwnedBy(UidOf(job))) {
    const std::string& limit = AnnotationOf(model, kTimeLimitAnnotation);
    const Value& own = model["spec"][kDeadline];
    if (!IsRunning(pod) || (pod["spec"][kDeadline] == own && AnnotationOf(pod, kTimeLimitAnnotation) == limit))
      continue;
    pod.At("spec").At(kDeadline) = own;
    if (own.is_null()) pod.At("spec").Erase(kDeadline);
    RemoveAnnotation(pod, kTimeLimitAnnotation);
    if (!limit.empty()) Annotate(pod, kTimeLimitAnnotation, limit);
    changed.push_back(std::move(pod));
  }
  return changed;
}

}  // namespace berth::standalone
