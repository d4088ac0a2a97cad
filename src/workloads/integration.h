// An Integration holds everything specific to one workload kind of another project. There are two sorts.
//
// A set, such as a JobSet, has pods in roles, which form one gang. A parent, such as a TrainJob or a CronJob, has no
// pods of its own: its controller makes other workloads, its children, whose pods get the parent's queue and priority.
//
// Each file kinds/NAME.cc defines `const Integration& Get()` in berth::workloads::kinds::NAME. The build lists those.
// The kind also needs a line in deploy/helm/berth/workload-kinds.yaml.
#pragma once

#include <functional>
#include <span>

#include "workloads/owner.h"

namespace berth::workloads {

class Integration;

struct ReplicaRole {
  std::string name;
  std::int64_t copies = 1;  // Replicas of the role, such as the Jobs of a JobSet's replicatedJob.
  std::int64_t pods = 1;    // Pods that each copy runs at one time.
  bool in_gang = true;
  bool launches = false;  // The role is a launcher or leader, without which the other roles are useless.
  std::string stage;      // Each stage is a gang of its own, which starts once the earlier ones have completed.
  std::string after;      // For a later stage, the name of a role that must complete first.
  // In an elastic job, how many of the role's pods the gang needs. The rest are spares, and start after the gang.
  std::optional<std::int64_t> required;
  // How many pods of each copy are made with the set. The rest are made once other pods have a node, or are ready.
  std::int64_t made_at_once = kSaturated;
  std::string exclusive_level;  // A node label. Each copy has a domain of it to itself.
  bool has_completed = false;

  [[nodiscard]] std::int64_t CountRequired() const { return required.value_or(copies * pods); }

  bool operator==(const ReplicaRole&) const = default;
};

struct SetSpec {
  const Integration* integration = nullptr;
  std::vector<ReplicaRole> roles;
  std::int64_t groups = 1;   // A LeaderWorkerSet's replicas; each group has all the roles.
  bool roles_alike = false;  // Whether all roles use the same pod template.
  bool suspended = false;
  std::string priority_class;  // For pods that name none.
  // A LeaderWorkerSet's subgroups, each of which has a domain of `level` to itself.
  struct SubGroups {
    std::int64_t size = 0;
    std::string level;
    bool without_leader = false;
    bool operator==(const SubGroups&) const = default;
  } sub_groups;

  bool operator==(const SetSpec&) const = default;

  [[nodiscard]] std::int64_t CountPods() const;
  [[nodiscard]] std::int64_t SizeOfGang(const std::string& stage) const;
};

// The position of a pod within its set. All numbers count from 0.
struct PodPosition {
  const ReplicaRole& role;
  std::int64_t group = 0;
  std::int64_t copy = 0;
  std::int64_t index = 0;
};

struct KindTraits {
  std::string_view kind;
  std::string_view api_versions;  // Versions of one API group, separated by spaces, the preferred first.
  std::string_view aliases;       // Command-line names, separated by spaces, the plural first.
  const char* name_label = "";    // The pod label that holds the workload's name, if there is one.
  const char* group_label = "";   // The pod label that holds the group's index, if the kind has groups.
  Strings suspension;             // The path of the map that has `suspend` and `managedBy`; empty if there is none.
  const char* suspended_condition = "Suspended";
  std::string_view controller;  // The `managedBy` value that names the kind's own controller.
  Strings parents;              // The kinds that create such a set, and alone decide when it is suspended.
  bool is_service = false;      // Whether the workload runs until it is stopped.
  bool changes_pods_in_place = false;
  bool spares_stop_alone = false;         // A pod beyond those required can be evicted without the rest.
  bool restarts_by_itself = false;        // After a failure, the controller deletes all pods and makes them anew.
  std::string_view child_kind;            // Set for a parent alone.
  bool makes_children_on_demand = false;  // It may exist for long without children, and not be waiting.
};

// Looks up an object that a parent refers to, such as a TrainJob's runtime. Null if it is not at hand.
using FindObject = std::function<const Value*(const ObjectKey&)>;

class Integration : public KindTraits {
 public:
  explicit Integration(KindTraits traits) : KindTraits(std::move(traits)) {}
  virtual ~Integration() = default;

  // Reads the set and reports its errors, except those in its pod templates.
  [[nodiscard]] virtual SetSpec Read(const Field& set) const = 0;
  // The pod template of each role, in the order of Read().
  [[nodiscard]] virtual std::vector<Field> Templates(const Field& set) const = 0;
  // The name of the role of a pod that belongs to a set of this kind.
  [[nodiscard]] virtual std::string RoleNameOf(const Value& pod) const = 0;
  // Labels a pod as the kind's controller would, except for `name_label`. Returns the pod name's suffix after "SET-".
  virtual std::string LabelPod(Value& pod, const PodPosition& position) const = 0;

  // The pod's rank within its role, or nullopt if it lacks this kind's index labels. Accepts a pod of any kind.
  [[nodiscard]] virtual std::optional<std::int64_t> RankOf(const Value& /*pod*/) const { return std::nullopt; }
  // Whether the object's `name_label` identifies its set even if its direct owner is a Job or a StatefulSet.
  [[nodiscard]] virtual bool OwnsIndirectly(const Value& /*object*/) const { return false; }
  // Applies this kind's defaults to a pod of the set.
  virtual void AddDefaults(Value& /*pod*/, const SetSpec& /*spec*/, const ReplicaRole& /*role*/) const {}
  // Whether this object may be suspended, given that its kind can be.
  [[nodiscard]] virtual bool AllowsSuspension(const Value& /*object*/) const { return true; }
  // A parent's children as its controller would make them, without an owner or a namespace. Reports its errors.
  [[nodiscard]] virtual std::vector<Value> MakeChildren(const Field& /*parent*/, const FindObject& /*find*/) const {
    return {};
  }
};

// The base of parents, which have no roles.
class ParentIntegration : public Integration {
 public:
  using Integration::Integration;

  [[nodiscard]] SetSpec Read(const Field& /*set*/) const final { return {}; }
  [[nodiscard]] std::vector<Field> Templates(const Field& /*set*/) const final { return {}; }
  [[nodiscard]] std::string RoleNameOf(const Value& /*pod*/) const final { return ""; }
  std::string LabelPod(Value& /*pod*/, const PodPosition& /*position*/) const final { return ""; }
};

std::span<const Integration* const> Integrations();
// Returns null if `kind` is neither a set nor a parent.
const Integration* FindIntegration(std::string_view kind);
bool IsSetKind(std::string_view kind);
bool IsParentKind(std::string_view kind);

// Leaves out the roles that are over the limit, with an error.
std::vector<Field> LimitRoles(std::vector<Field> roles);
// Parses the index in a label or an annotation, clamped to between 0 and manifest::kMaxReplicas.
std::int64_t ParseIndex(const std::string& text);

}  // namespace berth::workloads
