// The Scheduler's answers that need a simulation of what is to come.
#include "manifest/core/pod_constraints.h"
#include "manifest/core/usage_annotations.h"
#include "scheduler/scheduler.h"
#include "workloads/dependencies.h"
#include "workloads/lifecycle.h"
#include "workloads/owner.h"

namespace berth::scheduler {

Workload Scheduler::WorkloadOfFuturePod(const workloads::PodInfo& pod) {
  Workload workload = WorkloadOfPod(pod, catalog_, now_);
  Demand& demand = workload.pod_sets.front().demand;
  workload.blocked = claims_.AddToNew(pod, false, demand, engine_.fleet());
  Findings ignored;
  manifest::PodSpec spec = pod.spec;
  spec.claims = manifest::ReadNamedClaims(Field(pod.object, ignored));
  const manifest::VolumeNeeds volumes = builder_.VolumeNeedsOf(spec, pod.key.ns, engine_);
  if (!workload.blocked) workload.blocked = volumes.blocked;
  demand.rules.volumes = volumes.rules;
  demand.constraints = builder_.ConstraintsOfFuturePod(pod, volumes.attachments);
  demand.fabric = pod.spec.fabric;
  return workload;
}

engine::LaterPodsByJob Scheduler::ListLaterPods() {
  engine::LaterPodsByJob later;
  for (const auto& [job, sweep] : sweeps_.by_job()) {
    const Workload next = WorkloadOfFuturePod(workloads::PodInfo(sweep.pod));
    const Demand& demand = next.pod_sets.front().demand;
    // A long sweep without GPUs would use up the simulation's work, and seldom delays a job with them.
    if (next.blocked || !demand.WantsGpus()) continue;
    // Kubernetes makes a Job's next pod about a second after the last has ended. One server makes it at once.
    later[{job.ns, job.Title()}] = {demand, next.queue, sweep.later, !is_one_server()};
  }
  return later;
}

std::function<engine::Forecast()> Scheduler::PrepareForecast() {
  const engine::Engine& current = engine();
  return current.PrepareForecast(ListLaterPods());
}

std::function<engine::Advice()> Scheduler::PrepareAdvice(const ObjectKey& pod, const std::string& submitter) {
  const std::string* workload = WaitingWorkloadOf(pod);
  auto advice = workload != nullptr
                    ? engine_.PrepareAdvice(*workload, catalog_.QueuesOf(submitter, pod.ns), ListLaterPods())
                    : nullptr;
  return advice ? std::move(advice) : [] { return engine::Advice{}; };
}

std::function<engine::Preview()> Scheduler::PreparePreview(const Value& job, const std::string& submitter) {
  Findings ignored;
  const workloads::OwnerSpec owner = workloads::ReadOwner(Field(job, ignored));
  Value pod = workloads::SamplePodOf(job);
  // The reply tells of the user's limits and budget, so the Job's own word on who that is cannot count.
  for (const char* claim : {kUserAnnotation, manifest::kOwnerAnnotation}) RemoveAnnotation(pod, claim);
  if (!submitter.empty()) Annotate(pod, kUserAnnotation, submitter);
  const workloads::PodInfo info(pod, workloads::MembershipUnder(pod, job, owner));
  builder_.KeepLabelsSelectedBy(info.spec.constraints);
  engine::Engine& engine = mutable_engine();
  std::string invalid = builder_.WhyInvalid(info);
  if (invalid.empty()) invalid = catalog_.Resolve(info.spec, info.key.ns).invalid;
  std::optional<Wait> held = workloads::WhySuspended(info.membership.suspension, catalog_, info.spec, info.key.ns);
  if (const std::string unmet = workloads::DescribeUnmetDependencies(job); !held && !unmet.empty())
    held = Wait{Reason::kDependency, unmet};
  if (!invalid.empty()) held = Wait{Reason::kInvalid, invalid};
  if (held) return [held] { return engine::Preview{held}; };
  Workload workload = WorkloadOfFuturePod(info);
  PodSet& set = workload.pod_sets.front();
  set.pods.resize(owner.gang ? std::clamp<std::int64_t>(workloads::WantedPods(owner, 0), 1, manifest::kMaxReplicas)
                             : 1);
  for (size_t i = 0; i < set.pods.size(); ++i) set.pods[i] = fmt::format("preview {}", i);
  return engine.PreparePreview(std::move(workload), catalog_.QueuesOf(submitter, info.key.ns), ListLaterPods());
}

}  // namespace berth::scheduler
