#include "client/kueue/queued_work.h"

#include <algorithm>

#include "api/allocation.h"
#include "manifest/catalog.h"
#include "scheme/kinds.h"
#include "workloads/lifecycle.h"
#include "workloads/parents.h"
#include "workloads/sets.h"

namespace berth::client {
namespace {

struct WorkloadPodSet {
  std::string name;
  Value source;  // A pod template.
  std::int64_t count = 0;
};

// The pod sets as Kueue's own integration gives them, since it compares the two. Empty for any other kind.
std::vector<WorkloadPodSet> PodSetsOf(const Value& object) {
  const auto count_of = [](const Value& job) {
    return std::min(job["parallelism"].AsInt(1), job["completions"].AsInt(kSaturated));
  };
  const std::string& kind = object["kind"].text();
  if (kind == "Pod" && LabelOf(object, kPodGroupLabel).empty())
    return {{"main", Value::Map({{"spec", object["spec"]}}), 1}};
  if (kind == "Job") return {{"main", object["spec"]["template"], count_of(object["spec"])}};
  std::vector<WorkloadPodSet> pod_sets;
  for (const Value& role : object["spec"]["replicatedJobs"].items()) {
    const Value& job = role["template"]["spec"];
    pod_sets.push_back({role["name"].text(), job["template"], role["replicas"].AsInt(1) * count_of(job)});
  }
  return pod_sets;
}

class QueuedWorkLister {
 public:
  explicit QueuedWorkLister(const Loaded& cluster) {
    for (const auto& [file, object] : cluster.manifests) {
      const ObjectKey key = KeyOf(object);
      objects_[key] = &object;
      if (scheme::FindKind(key.kind)->role == scheme::Kind::Role::kSetting) catalog_.Set(key, &object);
    }
  }

  std::vector<QueuedWork> List() {
    std::map<ObjectKey, std::vector<const Value*>> units;
    for (const auto& [key, object] : objects_) {
      if (HasFinished(*object) || IsBeingDeleted(*object)) continue;
      if (key.kind == "Pod") units[UnitOf(*object)].push_back(object);
      if (workloads::CanBeSuspended(key.kind) && IsOnHold(*object)) units[key];
    }
    std::vector<QueuedWork> all;
    for (const auto& [key, pods] : units) {
      const Value& object = *objects_.at(key);
      Value sample = pods.empty() ? workloads::SamplePodOf(object) : *pods.front();
      workloads::InheritLabels(sample, object);
      const auto is_taken = [&](const Value& pod) {
        Findings ignored;
        return workloads::IsTakenByQueue(catalog_, manifest::ReadPod(Field(pod, ignored)), key.ns);
      };
      if (!is_taken(sample) && std::ranges::none_of(pods, [&](const Value* pod) { return is_taken(*pod); })) continue;
      std::vector<const Value*> bound = pods;
      std::erase_if(bound, [](const Value* pod) { return (*pod)["spec"]["nodeName"].text().empty(); });
      using enum QueuedWork::State;
      QueuedWork& work = all.emplace_back(QueuedWork{object,
                                                     !bound.empty()     ? kRunning
                                                     : IsOnHold(object) ? kHeld
                                                                        : kWaiting,
                                                     LocalQueueName(LabelOf(sample, kQueueLabel))});
      work.runs_in_part = !bound.empty() && bound.size() < pods.size();
      if (work.state != kWaiting) work.workload = MakeWorkload(work, bound);
    }
    return all;
  }

 private:
  static bool IsOnHold(const Value& object) {
    return workloads::IsHeld(object) || !AnnotationOf(object, kHeldAnnotation).empty();
  }

  // The object that Kueue would queue for this pod.
  [[nodiscard]] ObjectKey UnitOf(const Value& pod) const {
    const auto owner = workloads::TopOwnerOf(pod);
    if (!owner || owner->kind == "Deployment" || !objects_.contains(*owner)) return KeyOf(pod);
    const auto parent = OwnerOf(*objects_.at(*owner));
    return parent && workloads::CanBeSuspended(parent->kind) && objects_.contains(*parent) ? *parent : *owner;
  }

  // The flavor that a pod is charged in, or else the first that has its node.
  [[nodiscard]] std::string FlavorOf(const ResourceGroup& group, const std::vector<const Value*>& pods) const {
    for (const Value* pod : pods) {
      for (const Charge& charge : ReadAllocation(*pod).value_or(Allocation{}).charges) {
        if (Contains(group.covered, charge.resource)) return charge.flavor;
      }
    }
    for (const FlavorQuota& quota : group.flavors) {
      const auto flavor = catalog_.policy().flavors.find(quota.flavor);
      const auto is_on_it = [&](const Value* pod) {
        const auto node = objects_.find({"Node", "", (*pod)["spec"]["nodeName"].text()});
        return node != objects_.end() &&
               Matches(SelectorOf(flavor->second.node_labels), (*node->second)["metadata"]["labels"].AsStringMap());
      };
      if (flavor != catalog_.policy().flavors.end() && std::ranges::all_of(pods, is_on_it)) return quota.flavor;
    }
    return group.flavors.empty() ? "" : group.flavors.front().flavor;
  }

  [[nodiscard]] Value Assign(const WorkloadPodSet& pod_set, const ClusterQueue& queue,
                             const std::vector<const Value*>& pods) const {
    Findings ignored;
    Value assignment = Value::Map({{"name", pod_set.name}, {"count", pod_set.count}});
    for (const auto& [resource, amount] : manifest::RequestsOf(manifest::ReadPod(Field(pod_set.source, ignored)))) {
      for (const ResourceGroup& group : queue.groups) {
        if (!Contains(group.covered, resource)) continue;
        assignment.At("flavors").At(resource) = FlavorOf(group, pods);
        assignment.At("resourceUsage").At(resource) = FormatQuantity(resource, Saturate(Total{amount} * pod_set.count));
      }
    }
    return assignment;
  }

  [[nodiscard]] Value MakeWorkload(const QueuedWork& work, const std::vector<const Value*>& pods) const {
    const Value& object = work.object;
    const ObjectKey key = KeyOf(object);
    const std::vector<WorkloadPodSet> pod_sets = PodSetsOf(object);
    const LocalQueue* local = catalog_.policy().FindLocalQueue(key.ns, work.queue);
    const auto& queues = catalog_.policy().cluster_queues;
    if (pod_sets.empty() || local == nullptr || !queues.contains(local->cluster_queue)) return {};
    const Value owner = Value::Map({{"apiVersion", object["apiVersion"]},
                                    {"kind", key.kind},
                                    {"name", key.name},
                                    {"uid", UidOf(object)},
                                    {"controller", true},
                                    {"blockOwnerDeletion", true}});
    Value workload = Value::Map(
        {{"apiVersion", "kueue.x-k8s.io/v1beta2"},
         {"kind", "Workload"},
         {"metadata", Value::Map({{"name", fmt::format("{}-{}-{}", Lower(key.kind), key.name.substr(0, 200),
                                                       UidOf(object).substr(0, 5))},
                                  {"namespace", key.ns},
                                  {"ownerReferences", Value::List({owner})}})},
         {"spec", Value::Map({{"queueName", work.queue}, {"active", work.state == QueuedWork::State::kRunning}})}});
    SetLabel(workload, "kueue.x-k8s.io/job-uid", UidOf(object));
    Findings ignored;
    manifest::PodSpec first = manifest::ReadPod(Field(pod_sets.front().source, ignored));
    first.workload_priority_class = LabelOf(object, kPriorityClassLabel);
    Value& spec = workload.At("spec");
    spec.At("priority") = catalog_.Resolve(first, key.ns).priority;
    if (!first.workload_priority_class.empty())
      spec.At("priorityClassRef") = Value::Map(
          {{"group", "kueue.x-k8s.io"}, {"kind", "WorkloadPriorityClass"}, {"name", first.workload_priority_class}});
    if (const auto limit = ParseInt(LabelOf(object, kTimeLimitLabel))) spec.At("maximumExecutionTimeSeconds") = *limit;
    for (const WorkloadPodSet& pod_set : pod_sets)
      spec.At("podSets").Append(Value::Map({{"name", pod_set.name},
                                            {"count", pod_set.count},
                                            {"template", Value::Map({{"spec", pod_set.source["spec"]}})}}));
    if (work.state != QueuedWork::State::kRunning) return workload;
    workload.At("status").At("admission").At("clusterQueue") = local->cluster_queue;
    for (const WorkloadPodSet& pod_set : pod_sets)
      workload.At("status")
          .At("admission")
          .At("podSetAssignments")
          .Append(Assign(pod_set, queues.at(local->cluster_queue), pods));
    for (const char* condition : {"QuotaReserved", "Admitted"}) {
      SetCondition(workload, condition, true, condition, "It was running when Kueue took over from berth");
      workload.At("status").At("conditions").items().back().At("lastTransitionTime") = FormatTime(SystemClock().Now());
    }
    return workload;
  }

  std::map<ObjectKey, const Value*> objects_;
  manifest::Catalog catalog_;
};

}  // namespace

std::vector<QueuedWork> ListQueuedWork(const Loaded& cluster) { return QueuedWorkLister(cluster).List(); }

}  // namespace berth::client
