// A set is a workload whose pods another project's controller makes, in roles, such as a JobSet. The roles that it
// makes at one time are one gang. An Integration is all that is particular to one such kind.
//
// Each file kinds/NAME.cc defines `const Integration& NAME()` in berth::workloads::kinds, and the build lists those.
// The kind also needs a line in deploy/helm/berth/workload-kinds.yaml.
#pragma once

#include <span>

#include "workloads/owner.h"

namespace berth::workloads {

class Integration;

struct ReplicaRole {
  std::string name;
  std::int64_t copies = 1;  // The Jobs of a JobSet's role.
  std::int64_t pods = 1;    // Of each copy, at one time.
  bool in_gang = true;
  bool launches = false;  // The others are of no use without it.
  std::string stage;      // Roles of one stage are made together.
  std::string after;      // A role that must first complete.

  bool operator==(const ReplicaRole&) const = default;
};

struct SetSpec {
  const Integration* integration = nullptr;
  std::vector<ReplicaRole> roles;
  std::int64_t groups = 1;   // A LeaderWorkerSet has all roles so many times.
  std::int64_t least = 0;    // The pods with which an elastic job runs; 0 for all.
  bool roles_alike = false;  // They come from one template.
  bool suspended = false;

  bool operator==(const SetSpec&) const = default;

  [[nodiscard]] std::int64_t CountPods() const;
  [[nodiscard]] std::int64_t SizeOfGang(const std::string& stage) const;
};

// Which of a set's pods one is. All count from 0.
struct PodPosition {
  const ReplicaRole& role;
  std::int64_t group = 0;
  std::int64_t copy = 0;
  std::int64_t index = 0;
};

struct KindTraits {
  std::string_view kind;
  std::string_view api_versions;  // Of one group, separated by blanks, the preferred first.
  std::string_view aliases;       // Likewise, the plural first.
  const char* name_label;         // On its pods: the name of the set,
  const char* group_label = "";   // and the number of the group, if it has groups.
  Strings suspension;             // The path of the map that has `suspend` and `managedBy`; empty if there is none.
  const char* suspended_condition = "Suspended";
  std::string_view controller;  // The `managedBy` that stands for its own controller.
  Strings parents;              // The kinds that make one of these, and alone decide when it is suspended.
  bool is_service = false;      // It never ends by itself.
  bool changes_pods_in_place = false;
};

class Integration : public KindTraits {
 public:
  explicit Integration(KindTraits traits) : KindTraits(std::move(traits)) {}
  virtual ~Integration() = default;

  // Reports the mistakes in the set, but for those in its pod templates.
  [[nodiscard]] virtual SetSpec Read(const Field& set) const = 0;
  // One for each role, in the order of Read().
  [[nodiscard]] virtual std::vector<Field> Templates(const Field& set) const = 0;
  // Takes a pod of such a set.
  [[nodiscard]] virtual std::string RoleNameOf(const Value& pod) const = 0;
  // Labels a pod as the controller would, but for `name_label`. Returns what its name has after the set's.
  virtual std::string LabelPod(Value& pod, const PodPosition& position) const = 0;

  // Takes any pod. Nothing unless it has the labels by which this kind numbers the pods of a role.
  [[nodiscard]] virtual std::optional<std::int64_t> RankOf(const Value& /*pod*/) const { return std::nullopt; }
  // Whether `name_label` names the set of this object, although a Job or a StatefulSet may stand between the two.
  [[nodiscard]] virtual bool OwnsIndirectly(const Value& /*object*/) const { return false; }
  // Fills in what the kind implies for a pod that has joined its set.
  virtual void AddDefaults(Value& /*pod*/, const ReplicaRole& /*role*/) const {}
};

std::span<const Integration* const> Integrations();
// Null for any other kind.
const Integration* FindIntegration(std::string_view kind);
inline bool IsSetKind(std::string_view kind) { return FindIntegration(kind) != nullptr; }

// Leaves out the roles that are over the limit, with an error.
std::vector<Field> LimitRoles(std::vector<Field> roles);
// The number in a label or an annotation, from 0 to manifest::kMaxReplicas.
std::int64_t ParseIndex(const std::string& text);

}  // namespace berth::workloads
