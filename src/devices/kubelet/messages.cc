#include "devices/kubelet/messages.h"

#include "devices/kubelet/fields.h"
#include "net/protobuf.h"

namespace berth::devices {
namespace {

using net::DecodeProto;
using net::EncodeProto;
using net::ProtoFields;

Result<DevicesByResource> DecodeDevices(const Strings& messages) {
  using enum proto::ContainerDevices::Field;
  DevicesByResource devices;
  for (const std::string& message : messages) {
    ProtoFields entry = BERTH_TRY(DecodeProto(message));
    for (std::string& id : entry.texts[kDeviceIds]) devices[entry.First(kResourceName)].push_back(std::move(id));
  }
  return devices;
}

std::string EncodeDevice(const PluginDevice& device) {
  using enum proto::Device::Field;
  const auto& [id, healthy, numa_node] = device;
  std::string message = EncodeProto({{kId, id}, {kHealth, healthy ? "Healthy" : "Unhealthy"}});
  if (numa_node < 0) return message;
  const std::string node = EncodeProto({}, {{proto::NumaNode::kId, numa_node}});
  return message + EncodeProto({{kTopology, EncodeProto({{proto::TopologyInfo::kNodes, node}})}});
}

}  // namespace

std::string EncodePluginOptions() {
  return EncodeProto({}, {{proto::DevicePluginOptions::kGetPreferredAllocationAvailable, 1}});
}

std::string EncodeRegistration(const std::string& socket_name, const std::string& resource) {
  using enum proto::RegisterRequest::Field;
  return EncodeProto(
      {{kVersion, "v1beta1"}, {kEndpoint, socket_name}, {kResourceName, resource}, {kOptions, EncodePluginOptions()}});
}

// Encoded protobuf fields can simply be concatenated.
std::string EncodeDeviceList(const std::vector<PluginDevice>& devices) {
  std::string list;
  for (const PluginDevice& device : devices)
    list += EncodeProto({{proto::ListAndWatchResponse::kDevices, EncodeDevice(device)}});
  return list;
}

std::string EncodePreference(const Strings& ids) {
  std::string container;
  for (const std::string& id : ids)
    container += EncodeProto({{proto::ContainerPreferredAllocationResponse::kDeviceIds, id}});
  return EncodeProto({{proto::PerContainer::kContainers, container}});
}

std::string EncodeAllocation(const ContainerEdits& edits) {
  using Response = proto::ContainerAllocateResponse;
  std::string container;
  for (const auto& [name, value] : edits.variables) container += net::EncodeMapEntry(Response::kEnvs, name, value);
  for (const auto& [inside, host, read_only] : edits.mounts) {
    using enum proto::Mount::Field;
    container += EncodeProto(
        {{Response::kMounts, EncodeProto({{kContainerPath, inside}, {kHostPath, host}}, {{kReadOnly, read_only}})}});
  }
  for (const std::string& path : edits.device_files) {
    using enum proto::DeviceSpec::Field;
    container += EncodeProto(
        {{Response::kDevices, EncodeProto({{kContainerPath, path}, {kHostPath, path}, {kPermissions, "rw"}})}});
  }
  for (const auto& [key, value] : edits.annotations)
    container += net::EncodeMapEntry(Response::kAnnotations, key, value);
  for (const std::string& name : edits.cdi_devices)
    container += EncodeProto({{Response::kCdiDevices, EncodeProto({{proto::CdiDevice::kName, name}})}});
  return EncodeProto({{proto::PerContainer::kContainers, container}});
}

Result<DeviceRequest> DecodeDeviceRequest(const std::string& message) {
  using enum proto::ContainerPreferredAllocationRequest::Field;
  const Strings containers = BERTH_TRY(DecodeProto(message)).All(proto::PerContainer::kContainers);
  if (containers.size() != 1) return Fail("the kubelet asks for {} containers at once", containers.size());
  const ProtoFields container = BERTH_TRY(DecodeProto(containers.front()));
  const Strings ids = container.All(kAvailableDeviceIds);
  return DeviceRequest{
      ids, container.All(kMustIncludeDeviceIds),
      container.numbers.contains(kAllocationSize) ? container.Number(kAllocationSize) : std::ssize(ids)};
}

Result<PodDevices> DecodePodDevices(const std::string& message) {
  using Pod = proto::PodResources;
  using Container = proto::ContainerResources;
  PodDevices pods;
  ProtoFields list = BERTH_TRY(DecodeProto(message));
  for (const std::string& each : list.texts[proto::ListPodResourcesResponse::kPodResources]) {
    ProtoFields pod = BERTH_TRY(DecodeProto(each));
    auto& containers = pods[pod.First(Pod::kNamespace) + "/" + pod.First(Pod::kName)];
    for (const std::string& entry : pod.texts[Pod::kContainers]) {
      ProtoFields container = BERTH_TRY(DecodeProto(entry));
      containers[container.First(Container::kName)] = BERTH_TRY(DecodeDevices(container.texts[Container::kDevices]));
    }
  }
  return pods;
}

Result<DevicesByResource> DecodeAllocatable(const std::string& message) {
  return DecodeDevices(BERTH_TRY(DecodeProto(message)).All(proto::AllocatableResourcesResponse::kDevices));
}

}  // namespace berth::devices
