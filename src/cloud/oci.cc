#include "cloud/oci.h"

#include "cloud/oci_memory_cluster.h"
#include "cloud/oci_resources.h"
#include "manifest/node_groups/providers.h"

namespace berth::cloud {
namespace {

using enum CloudInstance::State;

class Oci final : public Provider {
 public:
  Oci(CloudAccount account, CloudIo& io) : account_(std::move(account)), resources_(account_, io) {
    if (!settings_["gpuMemoryFabricId"].text().empty()) memory_cluster_.emplace(resources_, io);
  }

  CloudResult<CloudInstance> EnsureInstance(const manifest::GpuMachine& machine) override {
    if (machine.id.empty() && memory_cluster_) return memory_cluster_->Order(machine);
    if (machine.id.empty()) {
      // Returns early, so that the instance's id is stored before anything else is created for it.
      const std::vector<Value> found = BERTH_TRY(resources_.FindOwn("/instances", machine.name));
      const Value instance = found.empty() ? BERTH_TRY(Launch(machine)) : found.front();
      return CloudInstance{.id = instance["id"].text()};
    }
    const auto instance = api_.Get("/instances/" + machine.id);
    if (!instance) return Transient(instance.error().message);  // A new instance may not be visible in the API yet.
    CloudInstance seen{.state = IsEnding(*instance)               ? kGone
                                : StateOf(*instance) == "RUNNING" ? kRunning
                                                                  : kChanging,
                       .id = machine.id,
                       .operation = machine.operation};
    if (seen.state != kRunning || settings_["volumes"].items().empty()) return seen;
    // Records that volumes may exist before creating any.
    if (machine.operation.empty()) return CloudInstance{.id = machine.id, .operation = "volumes"};
    for (const Value& volume : settings_["volumes"].items()) {
      if (!BERTH_TRY(Attach(machine, volume))) seen.state = kChanging;
    }
    return seen;
  }

  CloudResult<Removal> Remove(const manifest::GpuMachine& machine) override {
    if (!memory_cluster_) return RemoveInstance(machine);
    Removal step = BERTH_TRY(machine.id.empty() ? memory_cluster_->CancelOrder(machine) : RemoveInstance(machine));
    if (step.state != kGone) return step;
    // An empty cluster costs nothing, so one that berth may not delete does not keep the record.
    const CloudResult<bool> is_done = memory_cluster_->DeleteIfEmpty();
    if (!is_done && is_done.error().kind == CloudFault::Kind::kTransient) return tl::unexpected(is_done.error());
    return is_done.value_or(true) ? kGone : kChanging;
  }

  CloudResult<void> RemoveNetwork(const manifest::GpuMachine& machine) override {
    if (memory_cluster_) BERTH_TRY(memory_cluster_->DeleteConfigurations());
    const auto clusters =
        BERTH_TRY(resources_.FindOwn("/computeClusters", "berth-" + machine.group->name, machine.domain));
    BERTH_TRY(resources_.DeleteAll("/computeClusters/", clusters, ""));
    return {};
  }

  CloudResult<std::vector<CloudInstance>> ListInstances() override {
    std::vector<CloudInstance> own;
    for (Value& instance : BERTH_TRY(api_.List("/instances"))) {
      if (!resources_.IsOwn(instance)) continue;
      if (memory_cluster_) instance = BERTH_TRY(memory_cluster_->NameIfOverdue(instance));
      own.push_back(TaggedInstance(instance["id"].text(), instance["freeformTags"].AsStringMap()));
      own.back().state = IsEnding(instance) ? kGone : kRunning;
    }
    return own;
  }

 private:
  CloudResult<Removal> RemoveInstance(const manifest::GpuMachine& machine) {
    const auto known = machine.id.empty() ? Value() : api_.Get("/instances/" + machine.id);
    if (!known && known.error().code != 404) return tl::unexpected(known.error());
    const std::vector<Value> instances = known && resources_.IsOwn(*known)
                                             ? std::vector{*known}
                                             : BERTH_TRY(resources_.FindOwn("/instances", machine.name));
    // Stores the id first: it links the instance's node to the GpuMachine, which then sees the jobs there.
    if (const auto live = std::ranges::find_if_not(instances, IsEnding); machine.id.empty() && live != instances.end())
      return Removal(kChanging, (*live)["id"].text());
    if (!BERTH_TRY(resources_.DeleteAll("/instances/", instances, "?preserveBootVolume=false"))) return kChanging;
    bool is_clear = true;
    bool is_unseen = instances.empty();
    for (const Value& volume : settings_["volumes"].items()) {
      if (volume["shared"].IsTrue()) continue;
      const std::vector<Value> volumes = BERTH_TRY(resources_.FindOwn("/volumes", NameOf(machine, volume)));
      is_unseen |= volumes.empty() && !machine.operation.empty();
      is_clear &= BERTH_TRY(resources_.DeleteAll("/volumes/", volumes, ""));
    }
    return !is_clear ? kChanging : is_unseen ? kUnseen : kGone;
  }

  static std::string NameOf(const manifest::GpuMachine& machine, const Value& volume) {
    return fmt::format("{}-{}", volume["shared"].IsTrue() ? "berth-" + machine.group->name : machine.name,
                       volume["name"].text());
  }

  CloudResult<Value> Launch(const manifest::GpuMachine& machine) {
    Value body = BERTH_TRY(resources_.LaunchDetailsOf(machine));
    if (machine.group->has_rdma)
      body.At("computeClusterId") = BERTH_TRY(resources_.EnsureComputeCluster(machine))["id"];
    return api_.Create("/instances", body, TokenOf(account_, machine.name, "launch")).map_error(AfterOrdering);
  }

  // Creates and attaches the volume as needed, and returns whether it is attached.
  CloudResult<bool> Attach(const manifest::GpuMachine& machine, const Value& wanted) {
    const bool shared = wanted["shared"].IsTrue();
    Value body = resources_.Describe(machine, NameOf(machine, wanted), shared);
    body.At("sizeInGBs") = wanted["sizeInGBs"].AsInt();
    if (!wanted["vpusPerGB"].is_null()) body.At("vpusPerGB") = wanted["vpusPerGB"].AsInt();
    const Value volume = BERTH_TRY(resources_.FindOrCreate("/volumes", body, shared ? machine.batch : machine.name));
    if (StateOf(volume) != "AVAILABLE") return false;
    for (const Value& attachment : BERTH_TRY(api_.List("/volumeAttachments", {{"instanceId", machine.id}}))) {
      if (attachment["volumeId"] == volume["id"] && !IsEnding(attachment)) return StateOf(attachment) == "ATTACHED";
    }
    const std::string type = manifest::AttachmentTypeOf(settings_, wanted);
    Value attachment =
        Value::Map({{"type", type}, {"instanceId", machine.id}, {"volumeId", volume["id"]}, {"isShareable", shared}});
    if (manifest::IsReadOnlyVolume(wanted)) attachment.At("isReadOnly") = true;
    if (!wanted["device"].is_null()) attachment.At("device") = wanted["device"];
    if (type == "iscsi") attachment.At("isAgentAutoIscsiLoginEnabled") = true;
    BERTH_TRY(api_.Create("/volumeAttachments", attachment, TokenOf(account_, machine.name, volume["id"].text())));
    return false;
  }

  CloudAccount account_;
  const Value& settings_ = account_.group->provider();
  OciResources resources_;
  OciApi& api_ = resources_.api();
  std::optional<OciMemoryCluster> memory_cluster_;
};

}  // namespace

std::unique_ptr<Provider> MakeOci(const CloudAccount& account, CloudIo& io) {
  return std::make_unique<Oci>(account, io);
}

}  // namespace berth::cloud
