#include "client/cluster/snapshot.h"

#include <deque>
#include <set>

#include "document/json.h"
#include "kube/any_kind.h"
#include "manifest/core/nodes.h"
#include "manifest/node_groups/node_group.h"
#include "model/feature_discovery.h"
#include "scheme/kinds.h"
#include "workloads/integration.h"
#include "workloads/parents.h"

namespace berth::client {
namespace {

// Kinds that many clusters do not use, and that a user may therefore have no right to list.
bool IsOptional(const std::string& kind) {
  return kind == "PodGroup" || kind.ends_with("TrainingRuntime") || workloads::IsParentKind(kind) ||
         Contains({"LimitRange", "ResourceQuota", "RuntimeClass", "PodDisruptionBudget", "DaemonSet", "ReplicaSet",
                   "DeviceTaintRule", "DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate"},
                  kind);
}

// Adds the owners of kinds that berth does not know, as far as the user may read them.
void AddUnknownOwners(kube::Api& api, Loaded& loaded) {
  std::set<std::string> asked;
  std::deque<Value> found;
  const std::function<void(const Value&)> follow = [&](const Value& object) {
    const Value& reference = ControllerOf(object);
    const std::string ns = KeyOf(object).ns;
    if (workloads::EndsLineage(reference) || HasFinished(object) ||
        kube::FindResource(KindOf(reference), reference["apiVersion"].text()) != nullptr ||
        !asked.insert(ns + ToJson(reference)).second)
      return;
    kube::FetchMetadata(api, ns, reference, [&, ns](Result<Value> owner) {
      if (!owner) return;
      owner->At("metadata").At("namespace") = ns;
      follow(found.emplace_back(std::move(*owner)));
    });
  };
  for (const auto* objects : {&loaded.manifests, &loaded.skipped}) {
    for (const Manifest& manifest : *objects) follow(manifest.object);
  }
  do {
    api.session().loop().Turn(Duration(api.pending() > 0 ? 100 : 0));
  } while (api.pending() > 0);
  for (Value& owner : found) loaded.skipped.push_back({KeyOf(owner).Title(), std::move(owner)});
}

}  // namespace

Result<Loaded> TakeSnapshot(kube::Api& api, SnapshotOf extent, const std::string& ns) {
  Strings kinds;
  for (const scheme::Kind& kind : scheme::Kinds()) {
    if (kind.role == scheme::Kind::Role::kSetting) kinds.emplace_back(kind.name);
  }
  kinds.insert(kinds.end(), {"TrainingRuntime", "ClusterTrainingRuntime"});
  if (extent >= SnapshotOf::kSettingsAndNodes)
    kinds.insert(kinds.end(), {"Node", "NodeGroup", "DeviceClass", "ResourceSlice", "DeviceTaintRule"});
  if (extent == SnapshotOf::kEverything) {
    kinds.insert(kinds.end(),
                 {"GpuMachine", "GpuNode", "CSINode", "StorageClass", "PersistentVolumeClaim", "PersistentVolume",
                  "Deployment", "StatefulSet", "ReplicaSet", "LimitRange", "ResourceQuota", "RuntimeClass",
                  "PodDisruptionBudget", "DaemonSet", "ResourceClaimTemplate", "ResourceClaim"});
    for (const workloads::Integration* set : workloads::Integrations()) kinds.emplace_back(set->kind);
    kinds.insert(kinds.end(), {"Notebook", "Job", "Pod"});
  }
  Loaded loaded;
  for (const std::string& kind : kinds) {
    auto objects = kube::ListAll(api, kind, {.metadata_only = kind == "ReplicaSet"});
    // `berth check` is useful with a partial snapshot, but `berth plan` needs the whole cluster.
    if (!objects && (extent != SnapshotOf::kEverything || IsOptional(kind)) &&
        objects.error().code == ErrorCode::kForbidden)
      objects = kube::ListAll(api, kind, {ns}).value_or(std::vector<Value>{});
    for (Value& object : BERTH_TRY(std::move(objects))) {
      const ObjectKey key = KeyOf(object);
      (scheme::FindKind(kind) != nullptr ? loaded.manifests : loaded.skipped)
          .push_back({key.ns.empty() ? key.Title() : key.ns + "/" + key.Title(), std::move(object)});
    }
  }
  if (extent == SnapshotOf::kEverything) AddUnknownOwners(api, loaded);
  return loaded;
}

checks::CheckContext CheckContextOf(const Loaded& snapshot) {
  checks::CheckContext context;
  context.TakeRuntimes(snapshot);
  context.TakeDevices(snapshot);
  Findings ignored;
  for (const auto& [file, object] : snapshot.manifests) {
    const ObjectKey key = KeyOf(object);
    if (scheme::FindKind(key.kind)->role == scheme::Kind::Role::kSetting) context.catalog.Set(key, &object);
    if (key.kind == "Node") context.nodes.push_back(manifest::ReadNodes(Field(object, ignored)).front());
    if (key.kind != "NodeGroup") continue;
    const manifest::NodeGroup group = manifest::ReadNodeGroup(Field(object, ignored));
    Advertise(context.nodes.emplace_back(manifest::ExpectedNodeOf(group, group.domains.front())));
  }
  return context;
}

}  // namespace berth::client
