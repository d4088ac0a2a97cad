#include "cloud/nebius.h"

#include <set>

#include "cloud/nebius_api.h"

namespace berth::cloud {
namespace {

using enum CloudInstance::State;
using Texts = std::vector<std::pair<int, std::string>>;

// The numbers of fields are those of Nebius's API; the comments name them.
net::ProtoFields Open(const std::string& message) { return net::DecodeProto(message).value_or(net::ProtoFields{}); }

void AddMap(Texts& message, int field, const StringMap& map) {
  for (const auto& [key, value] : map) message.emplace_back(field, net::EncodeProto({{1, key}, {2, value}}));
}

std::string Metadata(const std::string& parent, const std::string& name, const StringMap& labels) {
  Texts metadata{{2, parent}, {3, name}};
  AddMap(metadata, 7, labels);
  return net::EncodeProto(metadata);
}

// A node group or a GPU cluster.
struct Resource {
  explicit Resource(const net::ProtoFields& fields)
      : id(Open(fields.First(1)).First(1)), status(Open(fields.First(3))) {
    for (const std::string& entry : Open(fields.First(1)).All(7)) labels[Open(entry).First(1)] = Open(entry).First(2);
  }

  [[nodiscard]] bool is_running() const { return status.Number(1) == 2; }
  [[nodiscard]] bool is_deleting() const { return status.Number(1) == 3; }

  std::string id;
  net::ProtoFields status;
  StringMap labels;
};

// It has finished once it has a status, which is empty after a success.
std::optional<CloudFault> FaultOfOperation(const net::ProtoFields& operation) {
  auto fault = FaultOfStatus(operation.First(10));
  if (fault && fault->kind == CloudFault::Kind::kTransient)
    fault->kind = fault->code == kGrpcResourceExhausted ? CloudFault::Kind::kOutOfStock : CloudFault::Kind::kDenied;
  return fault;
}

class Nebius final : public Provider {
 public:
  Nebius(CloudAccount account, Outside& outside) : account_(std::move(account)), outside_(outside) {}

  CloudResult<CloudInstance> Bring(const manifest::GpuMachine& machine) override {
    CloudInstance seen{.id = machine.id, .operation = machine.operation};
    const auto operation = BERTH_TRY(FindOperation(machine));
    if (const auto fault = operation ? FaultOfOperation(*operation) : std::nullopt) return tl::unexpected(*fault);
    if (!operation || operation->Has(10)) seen.operation.clear();
    const std::optional<Resource> group = BERTH_TRY(FindGroup(machine));
    if (!group && machine.id.empty()) return Create(machine);
    if (group) seen.id = group->id;
    if (machine.id.empty()) return seen;
    if (group ? group->is_deleting() : seen.operation.empty()) seen.state = kGone;
    if (!group || seen.state == kGone) return seen;
    if (group->is_running() && group->status.Number(6) > 0) seen.state = kRunning;  // ready_node_count
    for (const std::string& event : seen.state == kRunning ? Strings{} : group->status.All(61)) {
      const auto fault = FaultOfStatus(Open(Open(event).First(2)).First(10));  // last_occurrence.error
      if (fault && fault->kind != CloudFault::Kind::kTransient) return tl::unexpected(*fault);
    }
    return seen;
  }

  CloudResult<Removal> Remove(const manifest::GpuMachine& machine) override {
    const auto operation = BERTH_TRY(FindOperation(machine));
    const bool was_pending = operation && !operation->Has(10);
    const std::optional<Resource> group = BERTH_TRY(FindGroup(machine));
    if (!group) return machine.id.empty() ? kUnseen : was_pending ? kChanging : kGone;
    // With no key, so that one that has failed is tried anew.
    if (!group->is_deleting())
      BERTH_TRY(api_.Call("mk8s", "mk8s.v1.NodeGroupService/Delete", net::EncodeProto({{1, group->id}})));
    return kChanging;
  }

  CloudResult<std::vector<CloudInstance>> Survey() override {
    constexpr int kPageSize = 100;
    std::vector<CloudInstance> own;
    std::set<std::string> pages;
    for (std::string page; pages.insert(page).second;) {
      const net::ProtoFields reply =
          BERTH_TRY(api_.Call("mk8s", "mk8s.v1.NodeGroupService/List",
                              net::EncodeProto({{1, Setting("clusterId")}, {3, page}}, {{2, kPageSize}})));
      for (const std::string& item : reply.All(1)) {
        const Resource group(Open(item));
        if (!IsOwn(group)) continue;
        own.push_back(TaggedInstance(group.id, group.labels));
        own.back().state = group.is_deleting() ? kGone : kRunning;
      }
      page = reply.First(2);
    }
    return own;
  }

 private:
  [[nodiscard]] const std::string& Setting(const char* key) const { return settings_[key].text(); }
  [[nodiscard]] bool IsOwn(const Resource& resource) const {
    return resource.labels.contains(kOwnerTag) && resource.labels.at(kOwnerTag) == account_.owner;
  }

  CloudResult<std::optional<Resource>> Find(const char* endpoint, const char* method, const std::string& request) {
    const auto reply = api_.Call(endpoint, method, request);
    if (!reply)
      return reply.error().code == kGrpcNotFound ? CloudResult<std::optional<Resource>>()
                                                 : tl::unexpected(reply.error());
    Resource resource(*reply);
    if (!IsOwn(resource)) return Fail("{} has the name that berth wants, and is not berth's", resource.id);
    return resource;
  }

  CloudResult<std::optional<net::ProtoFields>> FindOperation(const manifest::GpuMachine& machine) {
    if (machine.operation.empty()) return std::nullopt;
    auto operation = api_.Call("mk8s", "common.v1.OperationService/Get", net::EncodeProto({{1, machine.operation}}));
    if (!operation && operation.error().code != kGrpcNotFound) return Transient(operation.error().message);
    return operation ? std::optional(std::move(*operation)) : std::nullopt;
  }

  CloudResult<std::optional<Resource>> FindGroup(const manifest::GpuMachine& machine) {
    if (!machine.id.empty()) return Find("mk8s", "mk8s.v1.NodeGroupService/Get", net::EncodeProto({{1, machine.id}}));
    return Find("mk8s", "mk8s.v1.NodeGroupService/GetByName",
                net::EncodeProto({{1, Setting("clusterId")}, {2, machine.name}}));
  }

  // Empty while it is being made.
  CloudResult<std::string> FindOrCreateGpuCluster(const manifest::GpuMachine& machine) {
    const std::string name =
        fmt::format("berth-{}-{}", machine.group->name, TokenOf(account_, machine.domain, "").substr(0, 8));
    const std::string by_name = net::EncodeProto({{1, Setting("projectId")}, {2, name}});
    if (const auto found = BERTH_TRY(Find("compute", "compute.v1.GpuClusterService/GetByName", by_name)))
      return found->id;
    StringMap labels = TagsOf(account_, machine);
    labels.erase(kMachineTag);
    const std::string request = net::EncodeProto(
        {{1, Metadata(Setting("projectId"), name, labels)}, {2, net::EncodeProto({{1, machine.domain}})}});
    const auto operation =
        api_.Call("compute", "compute.v1.GpuClusterService/Create", request, TokenOf(account_, machine.batch, name));
    if (!operation && operation.error().code != kGrpcAlreadyExists) return tl::unexpected(operation.error());
    if (const auto fault = operation ? FaultOfOperation(*operation) : std::nullopt) return tl::unexpected(*fault);
    return operation && operation->Has(10) ? operation->First(7) : "";  // resource_id
  }

  [[nodiscard]] std::string NodeTemplate(const manifest::GpuMachine& machine, const std::string& gpu_cluster,
                                         const std::string& cloud_init) const {
    Texts metadata;
    AddMap(metadata, 1, {{kMachineLabel, machine.name}, {kGroupLabel, machine.group->name}});
    Texts node{{1, net::EncodeProto(metadata)},
               {3, net::EncodeProto({{1, Setting("platform")}, {2, Setting("preset")}})}};
    // Nebius takes no taint without a value. berth adds those to the node itself.
    for (const auto& [key, value, effect] : machine.group->node.taints) {
      if (!value.empty())
        node.emplace_back(2, net::EncodeProto({{1, key}, {2, value}}, {{3, effect == "NoExecute"    ? 1
                                                                           : effect == "NoSchedule" ? 2
                                                                                                    : 3}}));
    }
    if (!gpu_cluster.empty()) node.emplace_back(4, net::EncodeProto({{1, gpu_cluster}}));
    if (!Setting("subnetId").empty())
      node.emplace_back(5, net::EncodeProto({{3, Setting("subnetId")}}));  // network_interfaces
    if (!cloud_init.empty()) node.emplace_back(6, cloud_init);
    if (const std::int64_t size = settings_["bootDiskSizeGiB"].AsInt(); size > 0)
      node.emplace_back(9, net::EncodeProto({}, {{4, size}, {6, 1}}));  // A network SSD.
    if (!Setting("serviceAccountId").empty()) node.emplace_back(10, Setting("serviceAccountId"));
    if (!Setting("driversPreset").empty())
      node.emplace_back(13, net::EncodeProto({{1, Setting("driversPreset")}}));  // gpu_settings
    if (machine.group->preemptible) node.emplace_back(15, "");
    return net::EncodeProto(node);
  }

  CloudResult<CloudInstance> Create(const manifest::GpuMachine& machine) {
    const std::string gpu_cluster = machine.group->has_rdma ? BERTH_TRY(FindOrCreateGpuCluster(machine)) : "";
    if (machine.group->has_rdma && gpu_cluster.empty()) return CloudInstance{};
    const std::string cloud_init = BERTH_TRY(CloudInitOf(machine, outside_));
    const std::string spec =
        net::EncodeProto({{3, NodeTemplate(machine, gpu_cluster, cloud_init)}}, {{2, 1}});  // fixed_node_count
    const std::string request =
        net::EncodeProto({{1, Metadata(Setting("clusterId"), machine.name, TagsOf(account_, machine))}, {2, spec}});
    auto operation =
        api_.Call("mk8s", "mk8s.v1.NodeGroupService/Create", request, TokenOf(account_, machine.name, "create"));
    if (operation) return CloudInstance{.id = operation->First(7), .operation = operation->First(1)};
    CloudFault& fault = operation.error();
    if (fault.code == kGrpcAlreadyExists) return CloudInstance{};
    fault.made_nothing = fault.kind == CloudFault::Kind::kOutOfStock;
    return tl::unexpected(AfterOrdering(fault));
  }

  CloudAccount account_;
  Outside& outside_;
  const Value& settings_ = account_.group->provider();
  NebiusApi api_{settings_, outside_};
};

}  // namespace

std::unique_ptr<Provider> MakeNebius(const CloudAccount& account, Outside& outside) {
  return std::make_unique<Nebius>(account, outside);
}

}  // namespace berth::cloud
