// Gets GB200 and GB300 hosts, which OCI launches only by raising the size of a GPU memory cluster. The instances come
// alike, so each is tagged for a machine afterwards. The size is never lowered, since OCI would choose which instance
// to end; it falls by itself when an instance is terminated.
#pragma once

#include <set>

#include "cloud/oci_resources.h"

namespace berth::cloud {

class OciMemoryCluster {
 public:
  // Both must outlive this object.
  OciMemoryCluster(OciResources& resources, CloudIo& io) : resources_(resources), io_(io) {}

  // Takes the next step for a machine without an id. The reply has one once the machine has an instance.
  CloudResult<CloudInstance> Order(const manifest::GpuMachine& machine);
  // For a machine without an id. If an instance comes of its order after all, the reply has that id.
  CloudResult<Removal> CancelOrder(const manifest::GpuMachine& machine);
  // Returns false while the cluster is being deleted.
  CloudResult<bool> DeleteIfEmpty();
  // Requires that the cluster is gone.
  CloudResult<void> DeleteConfigurations();
  // Tags an instance that no machine has taken within the boot time-out for a new machine. Returns the instance.
  CloudResult<Value> NameIfOverdue(const Value& instance);

 private:
  struct Waiting {
    std::string batch;
    Time asked;
  };

  struct Cluster {
    OciApi::Reply resource;
    StringMap assigned;  // The ids of instances, by their machine.
    std::vector<OciApi::Reply> unassigned;
    bool is_settled = false;  // Its size is not about to change.

    [[nodiscard]] std::int64_t size() const { return resource.body["size"].AsInt(); }
  };

  // The group's memory cluster, unless it has none or has deleted it.
  CloudResult<std::optional<Cluster>> Inspect();
  CloudResult<Value> Assign(const OciApi::Reply& instance, const std::string& machine);
  CloudResult<void> Grow(const manifest::GpuMachine& machine, const std::optional<Cluster>& cluster);
  CloudResult<Strings> ChooseWithinStock(const manifest::GpuMachine& machine, std::int64_t on_order, bool has_cluster);
  CloudResult<Value> EnsureConfiguration(manifest::GpuMachine machine);
  CloudResult<std::vector<Value>> ListConfigurations();

  OciResources& resources_;
  CloudIo& io_;
  OciApi& api_ = resources_.api();
  const manifest::NodeGroup& group_ = *resources_.account().group;
  const std::string& fabric_ = group_.provider()["gpuMemoryFabricId"].text();
  const std::string name_ = fmt::format("berth-{}-{}", group_.name, NameSuffix(StableHash(fabric_), 6));
  Time listed_by_;                          // When a cluster that was just made should show in listings.
  Time last_sign_ = io_.Now();              // When a cluster was last seen or ordered, or else when berth started.
  std::map<std::string, Waiting> waiting_;  // The machines that want an instance.
  std::set<std::string> uncounted_;         // The machines for which no instance can be on its way.
};

}  // namespace berth::cloud
