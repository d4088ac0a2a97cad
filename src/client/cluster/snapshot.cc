#include "client/cluster/snapshot.h"

#include "manifest/core/nodes.h"
#include "manifest/node_groups/node_group.h"
#include "model/feature_discovery.h"
#include "scheme/kinds.h"
#include "workloads/integration.h"

namespace berth::client {

Result<Loaded> TakeSnapshot(kube::Api& api, SnapshotOf extent, const std::string& ns) {
  Strings kinds;
  for (const scheme::Kind& kind : scheme::Kinds()) {
    if (kind.role == scheme::Kind::Role::kSetting) kinds.emplace_back(kind.name);
  }
  if (extent >= SnapshotOf::kSettingsAndNodes) kinds.insert(kinds.end(), {"Node", "NodeGroup"});
  if (extent == SnapshotOf::kEverything) {
    kinds.insert(kinds.end(), {"GpuMachine", "GpuNode", "CSINode", "StorageClass", "PersistentVolumeClaim",
                               "PersistentVolume", "Deployment", "StatefulSet"});
    for (const workloads::Integration* set : workloads::Integrations()) kinds.emplace_back(set->kind);
    kinds.insert(kinds.end(), {"Notebook", "Job", "Pod"});
  }
  Loaded loaded;
  for (const std::string& kind : kinds) {
    auto objects = kube::ListAll(api, kind);
    // `berth check` is useful with a partial snapshot, but `berth plan` needs the whole cluster.
    if (!objects && extent != SnapshotOf::kEverything && objects.error().code == ErrorCode::kForbidden)
      objects = kube::ListAll(api, kind, {ns}).value_or(std::vector<Value>{});
    for (Value& object : BERTH_TRY(std::move(objects))) {
      const ObjectKey key = KeyOf(object);
      (scheme::FindKind(kind) != nullptr ? loaded.manifests : loaded.skipped)
          .push_back({key.ns.empty() ? key.Title() : key.ns + "/" + key.Title(), std::move(object)});
    }
  }
  return loaded;
}

checks::CheckContext CheckContextOf(const Loaded& snapshot) {
  checks::CheckContext context;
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
