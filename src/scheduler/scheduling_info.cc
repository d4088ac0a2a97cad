#include "scheduler/scheduling_info.h"

#include <algorithm>

#include "workloads/sets.h"

namespace berth::scheduler {
namespace {

std::string UidOfUser(const Value& pod) { return Split(AnnotationOf(pod, kUserAnnotation), ':').front(); }

// A hash, so that an exported history gives away no command.
std::string SimilarityKeyOf(const Value& pod, const manifest::PodSpec& spec) {
  constexpr size_t kWordsCompared = 4;
  std::string words;
  for (const manifest::Container& container : spec.containers) {
    Strings command = Words(Join(container.command, " ") + " " + Join(container.args, " "));
    command.resize(kWordsCompared);
    words += container.image + " " + Join(command, " ") + "\n";
  }
  std::erase_if(words, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  return fmt::format("{:016x}", StableHash(fmt::format("{} {} {} {} {}", KeyOf(pod).ns, UidOfUser(pod), spec.profile,
                                                       MilliGpusIn(manifest::SumRequests(spec.containers)), words)));
}

}  // namespace

ObjectKey PodKey(const std::string& id) { return {"Pod", id.substr(0, id.find('/')), id.substr(id.find('/') + 1)}; }

const std::string& GroupNameOf(const Value& pod) {
  const std::string& label = LabelOf(pod, kPodGroupLabel);
  return label.empty() ? AnnotationOf(pod, kPodGroupLabel) : label;
}

WorkloadName NameWorkloadOf(const Value& pod) {
  const ObjectKey key = KeyOf(pod);
  const auto owner = OwnerOf(pod);
  // With the user, so that nobody can hold up another's gang by joining it.
  if (const std::string& group = GroupNameOf(pod); !group.empty())
    return {fmt::format("{}/group/{}/{}", key.ns, UidOfUser(pod), group), "pod group " + group};
  if (owner && AnnotationOf(pod, kGangAnnotation) == "true")
    return {
        fmt::format("{}/{}{}", key.ns, owner->Title(),
                    AnnotationOf(pod, kGangPartAnnotation).empty() ? "" : "/" + AnnotationOf(pod, kGangPartAnnotation)),
        owner->Title()};
  return {PodId(key), owner ? owner->Title() : key.Title()};
}

std::string EvictionGroupOf(const Value& pod) {
  const auto owner = OwnerOf(pod);
  return owner && workloads::CanBeSuspended(owner->kind) && GroupNameOf(pod).empty()
             ? fmt::format("{}/{}/{}", owner->ns, owner->Title(), OwnerUidOf(pod))
             : "";
}

SchedulingInfo SchedulingInfoOf(const Value& pod, const manifest::PodSpec& spec, Time now) {
  const Value& of_gang = pod["metadata"]["annotations"][kSinceAnnotation];
  const Value& requeued = of_gang.is_null() ? pod["status"]["requeueTime"] : of_gang;
  const std::int64_t of_job =
      std::clamp<std::int64_t>(ParseInt(AnnotationOf(pod, kTimeLimitAnnotation)).value_or(0), 0, kMaxInt32);
  const std::int64_t own = spec.deadline_seconds.value_or(of_job);
  const auto owner = OwnerOf(pod);
  // A pod that is only written down for `plan` often leaves the policy out, without meaning its default.
  const bool restarts = spec.restart == manifest::RestartPolicy::kAlways &&
                        (!UidOf(pod).empty() || !pod["spec"]["restartPolicy"].is_null());
  return {
      .arrival = ParseInt(AnnotationOf(pod, kArrivalAnnotation)).value_or(0),
      .since = ParseTime((requeued.is_null() ? pod["metadata"]["creationTimestamp"] : requeued).text()).value_or(now),
      .limit = Seconds(of_job > 0 ? std::min(own, of_job) : own),
      .similarity_key = SimilarityKeyOf(pod, spec),
      .is_service = own == 0 && (restarts || (owner && workloads::IsService(owner->kind))),
      .nominated = !pod["status"]["nominatedNodeName"].text().empty(),
      .suspension = workloads::SuspensionOf(pod)};
}

bool EndedOnItsOwn(const Value& pod) {
  return pod["status"]["phase"].text() == "Succeeded" ||
         (pod["status"]["reason"].text() == "DeadlineExceeded" && FindCondition(pod, kGpuFault) == nullptr);
}

Workload WorkloadOfPod(const Value& pod, const manifest::Catalog& catalog, Time now) {
  Findings ignored;
  return WorkloadOfPod(pod, manifest::ReadPod(Field(pod, ignored)), catalog, now);
}

Workload WorkloadOfPod(const Value& pod, const manifest::PodSpec& spec, const manifest::Catalog& catalog, Time now) {
  const ObjectKey key = KeyOf(pod);
  const SchedulingInfo info = SchedulingInfoOf(pod, spec, now);
  const manifest::ResolvedPod resolved = catalog.Resolve(spec, key.ns);
  const WorkloadName name = NameWorkloadOf(pod);
  return {.id = name.id,
          .title = name.title,
          .ns = key.ns,
          .queue = resolved.queue,
          .priority = resolved.priority,
          .pod_priority = resolved.pod_priority,
          .arrival = info.arrival,
          .since = info.since,
          .limit = info.limit,
          .similarity_key = info.similarity_key,
          .is_service = info.is_service,
          .may_preempt = resolved.may_preempt,
          .pod_sets = {{resolved.demand, {PodId(key)}}}};
}

}  // namespace berth::scheduler
