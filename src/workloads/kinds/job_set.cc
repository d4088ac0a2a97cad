// JobSet: each role is a replicatedJob, which runs as a number of Jobs.
#include <algorithm>
#include <map>
#include <set>

#include "manifest/core/pod.h"
#include "manifest/kueue/topology_request.h"
#include "workloads/exclusive_topology.h"
#include "workloads/integration.h"

namespace berth::workloads::kinds::job_set {
namespace {

constexpr const char* kReplicatedJobLabel = "jobset.sigs.k8s.io/replicatedjob-name";
constexpr const char* kJobIndexLabel = "jobset.sigs.k8s.io/job-index";

ReplicaRole ReadReplicatedJob(const Field& entry, bool follows_others) {
  entry.Expect("name groupName template replicas dependsOn");
  const OwnerSpec job = ReadJobSpec(entry["template"].Required());
  ReplicaRole role{entry["name"].Required().Text(), entry["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1),
                   WantedPods(job, 0)};
  // If completions exceed parallelism, only an Indexed Job tells the first pods, which form the gang, from later ones.
  role.in_gang = job.indexed || job.completions.value_or(0) <= job.parallelism;
  if (follows_others || entry["dependsOn"].filled()) role.made_at_once = 0;
  return role;
}

// A role begins a new stage if it starts only once all earlier roles have completed, so that it need not be held
// room for. Any other role is in the stage of those that it waits for.
void AssignStages(const std::vector<Field>& entries, std::vector<ReplicaRole>& roles) {
  std::map<std::string, std::set<std::string>> completed;  // The roles that have completed when a role starts.
  std::set<std::string> of_earlier_stages;
  std::vector<ReplicaRole> staged = roles;
  for (size_t i = 0; i < roles.size(); ++i) {
    std::set<std::string>& before = completed[roles[i].name];
    std::string last;
    bool awaits_readiness = false;
    for (const Field& other : entries[i]["dependsOn"].Items()) {
      const std::string name = other["name"].Text();
      if (name != roles[i].name) before.insert(completed[name].begin(), completed[name].end());
      const bool awaits_completion = other["status"].Choice("Ready Complete") == "Complete";
      if (awaits_completion) before.insert(last = name);
      awaits_readiness |= !awaits_completion;
    }
    if (i == 0) continue;
    if (before.size() >= i && before != of_earlier_stages) {
      of_earlier_stages = before;
      staged[i].stage = roles[i].name;
      staged[i].after = last;
    } else if (!std::ranges::includes(before, of_earlier_stages)) {
      return;  // It runs beside an earlier stage, so the whole set is one gang.
    } else {
      staged[i].stage = staged[i - 1].stage;
      staged[i].after = staged[i - 1].after;
    }
    if (!before.empty() && before == of_earlier_stages && !awaits_readiness) staged[i].made_at_once = kSaturated;
  }
  roles = std::move(staged);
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
  const std::vector<Field> entries = LimitRoles(spec["replicatedJobs"].Required().Items());
  for (const Field& entry : entries) {
    ReplicaRole role = ReadReplicatedJob(entry, in_order && !result.roles.empty());
    if (std::ranges::count(result.roles, role.name, &ReplicaRole::name) > 0)
      entry["name"].Error(fmt::format("two replicatedJobs are named {}; rename one", Quoted(role.name)));
    role.exclusive_level = entry["template"]["metadata"]["annotations"][kExclusive].Text(
        set["metadata"]["annotations"][kExclusive].Text());
    role.launches = role.name == "launcher" || role.name == "leader" || role.name == "driver";
    for (const Value& status : set.value()["status"]["replicatedJobsStatus"].items())
      role.has_completed |= status["name"].text() == role.name && status["succeeded"].AsInt() >= role.copies;
    result.roles.push_back(std::move(role));
  }
  CheckDependencies(spec["replicatedJobs"]);
  AssignStages(entries, result.roles);
  for (ReplicaRole& role : result.roles) {
    if (!role.exclusive_level.empty()) role.made_at_once = std::min<std::int64_t>(role.made_at_once, 1);
  }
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
                     .parents = {"TrainJob"},
                     .restarts_by_itself = true}) {}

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

  void AddDefaults(Value& pod, const SetSpec& /*spec*/, const ReplicaRole& role) const override {
    if (!role.exclusive_level.empty()) {
      GiveOwnDomain(pod, "job", Join({LabelOf(pod, name_label), role.name, LabelOf(pod, kJobIndexLabel)}, "/"),
                    role.exclusive_level, "jobset.sigs.k8s.io/job-key");
    }
    // As in Kueue, the topology slice size defaults to the number of pods in one Job.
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
