#include "client/cluster/snapshot.h"

#include "manifest/core/nodes.h"
#include "manifest/node_groups/node_group.h"
#include "model/feature_discovery.h"

namespace berth::client {

Result<Loaded> TakeSnapshot(kube::Api& api, SnapshotOf extent, const std::string& ns) {
  Strings kinds;
  for (const Kind& kind : Kinds()) {
    if (kind.role == Kind::Role::kSetting) kinds.emplace_back(kind.name);
  }
  if (extent >= SnapshotOf::kSettingsAndNodes) kinds.insert(kinds.end(), {"Node", "NodeGroup"});
  if (extent == SnapshotOf::kEverything)
    kinds.insert(kinds.end(), {"GpuMachine", "GpuNode", "CSINode", "StorageClass", "PersistentVolumeClaim",
                               "PersistentVolume", "Deployment", "StatefulSet", "JobSet", "PyTorchJob", "MPIJob",
                               "LeaderWorkerSet", "Notebook", "Job", "Pod"});
  Loaded loaded;
  for (const std::string& kind : kinds) {
    auto objects = kube::ListAll(api, kind);
    // A check is of use with part of the cluster, and a plan is not.
    if (!objects && extent != SnapshotOf::kEverything &&
        objects.error().message.find(" is forbidden: ") != std::string::npos)
      objects = kube::ListAll(api, kind, {ns}).value_or(std::vector<Value>{});
    for (Value& object : BERTH_TRY(std::move(objects))) {
      const ObjectKey key = KeyOf(object);
      (FindKind(kind) != nullptr ? loaded.manifests : loaded.skipped)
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
    if (FindKind(key.kind)->role == Kind::Role::kSetting) context.catalog.Set(key, &object);
    if (key.kind == "Node") context.nodes.push_back(manifest::ReadNodes(Field(object, ignored)).front());
    if (key.kind != "NodeGroup") continue;
    const manifest::NodeGroup group = manifest::ReadNodeGroup(Field(object, ignored));
    Advertise(context.nodes.emplace_back(manifest::ExpectedNodeOf(group, group.domains.front())));
  }
  return context;
}

}  // namespace berth::client
