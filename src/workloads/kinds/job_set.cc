// JobSet: each role is a replicatedJob, which runs as a number of Jobs.
#include <algorithm>

#include "manifest/core/pod.h"
#include "manifest/kueue/topology_request.h"
#include "workloads/integration.h"

namespace berth::workloads::kinds::job_set {
namespace {

constexpr const char* kReplicatedJobLabel = "jobset.sigs.k8s.io/replicatedjob-name";
constexpr const char* kJobIndexLabel = "jobset.sigs.k8s.io/job-index";

ReplicaRole ReadReplicatedJob(const Field& entry, bool in_order) {
  entry.Expect("name groupName template replicas dependsOn");
  const OwnerSpec job = ReadJobSpec(entry["template"].Required());
  ReplicaRole role{entry["name"].Required().Text(), entry["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1),
                   WantedPods(job, 0)};
  // If completions exceed parallelism, only an Indexed Job tells the first pods, which form the gang, from later ones.
  role.in_gang = job.indexed || job.completions.value_or(0) <= job.parallelism;
  if (in_order || entry["dependsOn"].filled()) role.stage = role.name;
  for (const Field& other : entry["dependsOn"].Items()) {
    if (other["status"].Choice("Ready Complete") == "Complete") role.after = other["name"].Text();
  }
  return role;
}

void CheckDependencies(const Field& roles) {
  Strings earlier;
  for (const Field& entry : LimitRoles(roles.Items())) {
    for (const Field& other : entry["dependsOn"].Items()) {
      if (const std::string name = other["name"].Required().Text(); !name.empty() && !Contains(earlier, name))
        other["name"].Error(
            fmt::format("no earlier role is named {}{}", Quoted(name), DidYouMean(name, earlier, "; list it first")));
    }
    earlier.push_back(entry["name"].Text());
  }
}

SetSpec ReadJobSet(const Field& set) {
  constexpr const char* kExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology";
  const Field spec = set["spec"];
  spec.Expect(
      "replicatedJobs network successPolicy failurePolicy startupPolicy suspend coordinator managedBy "
      "ttlSecondsAfterFinished volumeClaimPolicies");
  SetSpec result{.suspended = spec["suspend"].Flag()};
  const bool in_order = spec["startupPolicy"]["startupPolicyOrder"].Choice("AnyOrder InOrder") == "InOrder";
  for (const Field& entry : LimitRoles(spec["replicatedJobs"].Required().Items())) {
    ReplicaRole role = ReadReplicatedJob(entry, in_order);
    if (std::ranges::count(result.roles, role.name, &ReplicaRole::name) > 0)
      entry["name"].Error(fmt::format("two replicatedJobs are named {}; rename one", Quoted(role.name)));
    for (const Field& exclusive :
         {set["metadata"]["annotations"][kExclusive], entry["template"]["metadata"]["annotations"][kExclusive]}) {
      if (!exclusive) continue;
      role.in_gang = false;
      exclusive.Warn(
          fmt::format("with this, a Job's pods are made only once its first has a node, so they start one by one; for "
                      "a gang, use {}",
                      manifest::kSliceLevelAnnotation));
    }
    role.launches = role.name == "launcher" || role.name == "leader" || role.name == "driver";
    result.roles.push_back(std::move(role));
  }
  CheckDependencies(spec["replicatedJobs"]);
  return result;
}

class JobSet final : public Integration {
 public:
  JobSet()
      : Integration({.kind = "JobSet",
                     .api_versions = "jobset.x-k8s.io/v1alpha2",
                     .aliases = "jobsets",
                     .name_label = "jobset.sigs.k8s.io/jobset-name",
                     .suspension = {"spec"},
                     .controller = "jobset.sigs.k8s.io/jobset-controller",
                     .parents = {"TrainJob"}}) {}

  [[nodiscard]] SetSpec Read(const Field& set) const override { return ReadJobSet(set); }

  [[nodiscard]] std::vector<Field> Templates(const Field& set) const override {
    std::vector<Field> templates;
    for (const Field& role : LimitRoles(set["spec"]["replicatedJobs"].Items()))
      templates.push_back(role["template"]["spec"]["template"]);
    return templates;
  }

  [[nodiscard]] std::string RoleNameOf(const Value& pod) const override { return LabelOf(pod, kReplicatedJobLabel); }

  std::string LabelPod(Value& pod, const PodPosition& position) const override {
    SetLabel(pod, kReplicatedJobLabel, position.role.name);
    SetLabel(pod, kJobIndexLabel, std::to_string(position.copy));
    Annotate(pod, kIndexAnnotation, std::to_string(position.index));
    return fmt::format("{}-{}-{}", position.role.name, position.copy, position.index);
  }

  [[nodiscard]] std::optional<std::int64_t> RankOf(const Value& pod) const override {
    const std::string& job = LabelOf(pod, kJobIndexLabel);
    if (job.empty()) return std::nullopt;
    return ParseIndex(job) * manifest::kMaxReplicas + ParseIndex(AnnotationOf(pod, kIndexAnnotation));
  }

  [[nodiscard]] bool OwnsIndirectly(const Value& /*object*/) const override { return true; }

  // As in Kueue, the topology slice size defaults to the number of pods in one Job.
  void AddDefaults(Value& pod, const ReplicaRole& role) const override {
    if (!AnnotationOf(pod, manifest::kSliceLevelAnnotation).empty() &&
        AnnotationOf(pod, manifest::kSliceSizeAnnotation).empty())
      Annotate(pod, manifest::kSliceSizeAnnotation, std::to_string(std::max<std::int64_t>(role.pods, 1)));
  }
};

}  // namespace

const Integration& Get() {
  static const JobSet kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::job_set
