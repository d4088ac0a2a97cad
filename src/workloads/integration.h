// A set is a workload, such as a JobSet, whose pods another project's controller creates, grouped in roles. The roles
// that are created at the same time form one gang. An Integration holds everything specific to one kind of set.
//
// Each file kinds/NAME.cc defines `const Integration& Get()` in berth::workloads::kinds::NAME. The build lists those.
// The kind also needs a line in deploy/helm/berth/workload-kinds.yaml.
#pragma once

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
  std::string stage;      // Roles with the same stage are created together.
  std::string after;      // The name of a role that must complete before this one starts.

  bool operator==(const ReplicaRole&) const = default;
};

struct SetSpec {
  const Integration* integration = nullptr;
  std::vector<ReplicaRole> roles;
  std::int64_t groups = 1;   // A LeaderWorkerSet's replicas; each group has all the roles.
  std::int64_t least = 0;    // An elastic job's minimum number of workers; 0 if it needs them all.
  bool roles_alike = false;  // Whether all roles use the same pod template.
  bool suspended = false;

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
  const char* name_label;         // The pod label that holds the set's name.
  const char* group_label = "";   // The pod label that holds the group's index, if the kind has groups.
  Strings suspension;             // The path of the map that has `suspend` and `managedBy`; empty if there is none.
  const char* suspended_condition = "Suspended";
  std::string_view controller;  // The `managedBy` value that names the kind's own controller.
  Strings parents;              // The kinds that create such a set, and alone decide when it is suspended.
  bool is_service = false;      // Whether the workload runs until it is stopped.
  bool changes_pods_in_place = false;
};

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
  virtual void AddDefaults(Value& /*pod*/, const ReplicaRole& /*role*/) const {}
};

std::span<const Integration* const> Integrations();
// Returns null if `kind` is not a kind of set.
const Integration* FindIntegration(std::string_view kind);
inline bool IsSetKind(std::string_view kind) { return FindIntegration(kind) != nullptr; }

// Leaves out the roles that are over the limit, with an error.
std::vector<Field> LimitRoles(std::vector<Field> roles);
// Parses the index in a label or an annotation, clamped to between 0 and manifest::kMaxReplicas.
std::int64_t ParseIndex(const std::string& text);

}  // namespace berth::workloads
