#include "workloads/sets.h"

#include <algorithm>

#include "manifest/core/metadata.h"
#include "manifest/kueue/topology_request.h"

namespace berth::workloads {
namespace {

constexpr const char* kJobSetLabel = "jobset.sigs.k8s.io/jobset-name";
constexpr const char* kReplicatedJobLabel = "jobset.sigs.k8s.io/replicatedjob-name";
constexpr const char* kTrainingJobLabel = "training.kubeflow.org/job-name";
constexpr const char* kJobRoleLabel = "training.kubeflow.org/job-role";
constexpr const char* kLwsLabel = "leaderworkerset.sigs.k8s.io/name";
constexpr const char* kGroupIndexLabel = "leaderworkerset.sigs.k8s.io/group-index";
constexpr size_t kMaxRoles = 100;

const char* ReplicaSpecsKey(const std::string& kind) {
  return kind == "MPIJob" ? "mpiReplicaSpecs" : "pytorchReplicaSpecs";
}

const char* NameLabelOf(const std::string& kind) {
  return kind == "JobSet" ? kJobSetLabel : kind == "LeaderWorkerSet" ? kLwsLabel : kTrainingJobLabel;
}

std::vector<Field> AtMost(std::vector<Field> roles) {
  if (roles.size() <= kMaxRoles) return roles;
  roles[kMaxRoles].Error(fmt::format("there are over {} roles, which is the limit; use replicas", kMaxRoles));
  roles.erase(roles.begin() + kMaxRoles, roles.end());
  return roles;
}

ReplicaRole ReadReplicatedJob(const Field& entry, bool in_order) {
  entry.Expect("name groupName template replicas dependsOn");
  const OwnerSpec job = ReadJobSpec(entry["template"].Required());
  ReplicaRole role{entry["name"].Required().Text(), entry["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1),
                   WantedPods(job, 0)};
  // Where more pods follow the first, only indexes tell which those are.
  role.in_gang = job.indexed || job.completions.value_or(0) <= job.parallelism;
  if (in_order || entry["dependsOn"].filled()) role.stage = role.name;
  for (const Field& other : entry["dependsOn"].Items()) {
    if (other["status"].Choice("Ready Complete") == "Complete") role.after = other["name"].Text();
  }
  return role;
}

void CheckDependencies(const Field& roles) {
  Strings earlier;
  for (const Field& entry : AtMost(roles.Items())) {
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
  for (const Field& entry : AtMost(spec["replicatedJobs"].Required().Items())) {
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

SetSpec ReadTrainingJob(const Field& set) {
  const Field spec = set["spec"];
  const bool is_mpi = set["kind"].Text() == "MPIJob";
  spec.Expect(is_mpi ? "mpiReplicaSpecs runPolicy slotsPerWorker runLauncherAsWorker sshAuthMountPath "
                       "launcherCreationPolicy mpiImplementation mainContainer cleanPodPolicy"
                     : "pytorchReplicaSpecs runPolicy elasticPolicy nprocPerNode");
  spec["runPolicy"]["schedulingPolicy"].WarnUnhonoured(
      fmt::format("all pods start together, in the queue of the label {}", kQueueLabel));
  SetSpec result{.least = spec["elasticPolicy"]["minReplicas"].Integer(1, manifest::kMaxReplicas).value_or(0),
                 .suspended = spec["runPolicy"]["suspend"].Flag()};
  const bool launcher_follows = spec["launcherCreationPolicy"].Choice("AtStartup WaitForWorkersReady") != "AtStartup";
  const Field roles = spec[ReplicaSpecsKey(set["kind"].Text())].Required();
  roles.Expect(is_mpi ? "Launcher Worker" : "Master Worker");
  for (const Field& entry : AtMost(roles.Members())) {
    entry.Expect("replicas template restartPolicy");
    ReplicaRole& role = result.roles.emplace_back(
        ReplicaRole{Lower(entry.name()), 1, entry["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1)});
    role.launches = role.name != "worker";
    if (role.launches && launcher_follows) role.stage = role.name;
    if (role.launches && role.pods != 1)
      entry["replicas"].Error(
          fmt::format("the {} can never start, since there must be exactly one; set this to 1", role.name));
  }
  if (!is_mpi && roles && result.roles.empty()) roles.Error("there is no role; add a Master or a Worker");
  const auto is_too_few = [&](const ReplicaRole& role) { return !role.launches && role.pods < result.least; };
  if (std::ranges::any_of(result.roles, is_too_few))
    spec["elasticPolicy"]["minReplicas"].Error("this is more than the workers' replicas; lower it");
  if (is_mpi && roles && !roles["Launcher"]) roles.Error("there is no Launcher, so nothing would run mpirun; add one");
  return result;
}

SetSpec ReadLeaderWorkerSet(const Field& set) {
  const Field spec = set["spec"];
  const Field group = spec["leaderWorkerTemplate"].Required();
  spec.Expect("replicas leaderWorkerTemplate rolloutStrategy startupPolicy networkConfig");
  group.Expect(
      "leaderTemplate workerTemplate size restartPolicy subGroupPolicy volumeClaimTemplates "
      "persistentVolumeClaimRetentionPolicy");
  const bool workers_follow = spec["startupPolicy"].Choice("LeaderCreated LeaderReady") == "LeaderReady" ||
                              set["metadata"]["annotations"]["leaderworkerset.sigs.k8s.io/exclusive-topology"].filled();
  return {.roles = {{.name = "leader", .launches = true},
                    {.name = "worker",
                     .pods = group["size"].Integer(1, manifest::kMaxReplicas).value_or(1) - 1,
                     .stage = workers_follow ? "worker" : ""}},
          .groups = spec["replicas"].Integer(0, manifest::kMaxReplicas).value_or(1),
          .roles_alike = !group["leaderTemplate"]};
}

std::string RoleNameOf(const Value& pod) {
  if (const std::string& index = LabelOf(pod, kWorkerIndexLabel); !index.empty())
    return index == "0" ? "leader" : "worker";
  for (const char* label : {kReplicatedJobLabel, kReplicaTypeLabel, kJobRoleLabel}) {
    if (!LabelOf(pod, label).empty()) return LabelOf(pod, label);
  }
  return "";
}

}  // namespace

bool IsSetKind(std::string_view kind) { return std::ranges::find(kSetKinds, kind) != kSetKinds.end(); }

std::int64_t SetSpec::CountPods() const {
  Total pods = 0;
  for (const ReplicaRole& role : roles) pods += Total{groups} * role.copies * role.pods;
  return Saturate(pods);
}

std::int64_t SetSpec::SizeOfGang(const std::string& stage) const {
  std::int64_t pods = 0;
  std::int64_t spare = 0;
  for (const ReplicaRole& role : roles) {
    if (!role.in_gang || role.stage != stage) continue;
    pods += role.copies * role.pods;
    if (least > 0 && !role.launches) spare = std::max<std::int64_t>(role.pods - least, 0);
  }
  return pods - spare;
}

SetSpec ReadSet(const Field& set) {
  const std::string kind = set["kind"].Text();
  SetSpec spec = kind == "JobSet"            ? ReadJobSet(set)
                 : kind == "LeaderWorkerSet" ? ReadLeaderWorkerSet(set)
                                             : ReadTrainingJob(set);
  const bool is_gang = set["metadata"]["annotations"][kGangAnnotation].Flag(true);
  for (ReplicaRole& role : spec.roles) role.in_gang &= is_gang;
  for (const Field& pod : TemplatesOf(set)) {
    pod.Required().Expect("metadata spec");
    manifest::CheckMetadata(pod["metadata"]);
  }
  return spec;
}

std::vector<Field> TemplatesOf(const Field& set) {
  const std::string kind = set["kind"].Text();
  if (const Field group = set["spec"]["leaderWorkerTemplate"]; kind == "LeaderWorkerSet")
    return {group[group["leaderTemplate"] ? "leaderTemplate" : "workerTemplate"], group["workerTemplate"]};
  std::vector<Field> templates;
  for (const Field& role :
       AtMost(kind == "JobSet" ? set["spec"]["replicatedJobs"].Items() : set["spec"][ReplicaSpecsKey(kind)].Members()))
    templates.push_back(kind == "JobSet" ? role["template"]["spec"]["template"] : role["template"]);
  return templates;
}

std::vector<Value*> TemplatesIn(Value& set) {
  Findings ignored;
  std::vector<Value*> templates;
  for (const Field& pod : TemplatesOf(Field(set, ignored))) {
    if (pod.value().is_map()) templates.push_back(const_cast<Value*>(&pod.value()));  // It is a part of `set`.
  }
  return templates;
}

Value& SuspensionIn(Value& owner, const std::string& kind) {
  return kind == "Job" || kind == "JobSet" ? owner.At("spec") : owner.At("spec").At("runPolicy");
}

const Value& SuspendFlagOf(const Value& owner) {
  const Value& spec = owner["spec"];
  return spec["runPolicy"].is_null() ? spec["suspend"] : spec["runPolicy"]["suspend"];
}

std::optional<ObjectKey> SetOf(const Value& object) {
  if (auto owner = OwnerOf(object); !owner || IsSetKind(owner->kind)) return owner;
  const auto named = [&](const char* kind) {
    const std::string& name = LabelOf(object, NameLabelOf(kind));
    return name.empty() ? std::nullopt : std::optional(ObjectKey{kind, KeyOf(object).ns, name});
  };
  if (auto set = named("JobSet")) return set;
  return LabelOf(object, "training.kubeflow.org/operator-name") == "mpi-operator" ? named("MPIJob")
                                                                                  : named("LeaderWorkerSet");
}

std::string SelectorOfSet(const ObjectKey& set) { return fmt::format("{}={}", NameLabelOf(set.kind), set.name); }

const ReplicaRole* RoleOf(const Value& pod, const SetSpec& spec) {
  const auto role = std::ranges::find(spec.roles, RoleNameOf(pod), &ReplicaRole::name);
  return role == spec.roles.end() ? nullptr : &*role;
}

std::string PlaceInSet(const Value& pod) {
  const std::string role = RoleNameOf(pod);
  return fmt::format("{} {} {}", LabelOf(pod, kGroupIndexLabel), role, role == "launcher" ? 0 : RankOf(pod));
}

void JoinSet(Value& pod, const Value& set, const SetSpec& spec) {
  const ReplicaRole* role = RoleOf(pod, spec);
  const bool is_spare = role != nullptr && !role->launches && spec.least > 0 && RankOf(pod) >= spec.least;
  const bool in_gang = role != nullptr && role->in_gang && !is_spare && IndexOf(pod).value_or(0) < role->pods;
  Inherit(pod, set, {.suspended = spec.suspended, .gang = in_gang});
  const ObjectKey key = KeyOf(set);
  pod.At("metadata").At("ownerReferences") =
      Value::List({Value::Map({{"kind", key.kind}, {"name", key.name}, {"uid", UidOf(set)}})});
  if (role == nullptr) return;
  // As in Kueue, each Job is then a slice.
  if (key.kind == "JobSet" && !AnnotationOf(pod, manifest::kSliceLevelAnnotation).empty() &&
      AnnotationOf(pod, manifest::kSliceSizeAnnotation).empty())
    Annotate(pod, manifest::kSliceSizeAnnotation, std::to_string(std::max<std::int64_t>(role->pods, 1)));
  if (!in_gang) return;
  Annotate(pod, kRoleAnnotation, spec.roles_alike ? "all" : role->name);
  Annotate(pod, kGangPartAnnotation, LabelOf(pod, kGroupIndexLabel) + "/" + role->stage);
  Annotate(pod, kGangSizeAnnotation, std::to_string(spec.SizeOfGang(role->stage)));
}

std::vector<GangRole> RolesOf(const Value& set, const SetSpec& spec) {
  std::vector<GangRole> roles;
  roles.reserve(spec.roles.size());
  for (size_t i = 0; i < spec.roles.size(); ++i)
    roles.push_back({PodOfRole(set, spec, i), spec.roles[i].copies * spec.roles[i].pods});
  return roles;
}

Value SamplePodOf(const Value& workload) {
  const std::string& kind = workload["kind"].text();
  if (!IsSetKind(kind)) return kind == "Pod" ? workload : PodTemplate(workload, {});
  Findings ignored;
  const std::vector<GangRole> roles = RolesOf(workload, ReadSet(Field(workload, ignored)));
  const auto main = std::ranges::find_if(
      roles, [&](const GangRole& role) { return manifest::WantsGpus(manifest::ReadPod(Field(role.pod, ignored))); });
  return main != roles.end() ? main->pod : roles.empty() ? Value() : roles.front().pod;
}

Value PodOfRole(const Value& set, const SetSpec& spec, size_t role, std::int64_t group, std::int64_t copy,
                std::int64_t index) {
  Findings ignored;
  const ObjectKey key = KeyOf(set);
  const std::string& name = spec.roles[role].name;
  Value pod = PodFrom(TemplatesOf(Field(set, ignored))[role].value(), set);
  const auto label = [&](const char* label_key, const auto& value) {
    pod.At("metadata").At("labels").At(label_key) = fmt::format("{}", value);
  };
  label(NameLabelOf(key.kind), key.name);
  std::string ending;
  if (key.kind == "JobSet") {
    label(kReplicatedJobLabel, name);
    label(kJobIndexLabel, copy);
    Annotate(pod, kIndexAnnotation, std::to_string(index));
    ending = fmt::format("{}-{}-{}", name, copy, index);
  } else if (key.kind == "LeaderWorkerSet") {
    label(kGroupIndexLabel, group);
    label(kWorkerIndexLabel, role == 0 ? 0 : index + 1);
    ending = role == 0 ? std::to_string(group) : fmt::format("{}-{}", group, index + 1);
  } else {
    label(kReplicaTypeLabel, name);
    label(kReplicaIndexLabel, index);
    ending = name == "launcher" ? name : fmt::format("{}-{}", name, index);
  }
  pod.At("metadata").At("name") = key.name + "-" + ending;
  JoinSet(pod, set, spec);
  return pod;
}

std::int64_t RankOf(const Value& pod) {
  const auto number = [](const std::string& text) {
    return std::clamp<std::int64_t>(ParseInt(text).value_or(0), 0, manifest::kMaxReplicas);
  };
  if (const std::string& label = AnnotationOf(pod, "kueue.x-k8s.io/pod-group-pod-index-label"); !label.empty())
    return number(LabelOf(pod, label));
  if (LabelOf(pod, kReplicaTypeLabel) == "master") return -1;
  for (const char* label : {kReplicaIndexLabel, kWorkerIndexLabel, "kueue.x-k8s.io/pod-group-pod-index"}) {
    if (!LabelOf(pod, label).empty()) return number(LabelOf(pod, label));
  }
  return number(LabelOf(pod, kJobIndexLabel)) * manifest::kMaxReplicas + number(AnnotationOf(pod, kIndexAnnotation));
}

}  // namespace berth::workloads
