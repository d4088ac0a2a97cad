#include "devices/kubelet/messages.h"

#include "net/protobuf.h"

namespace berth::devices {
namespace {

Result<DevicesByResource> DecodeDevices(const Strings& messages) {
  DevicesByResource devices;
  for (const std::string& message : messages) {
    net::ProtoFields entry = BERTH_TRY(net::DecodeProto(message));
    for (std::string& id : entry.texts[2]) devices[entry.First(1)].push_back(std::move(id));
  }
  return devices;
}

}  // namespace

std::string EncodePluginOptions() { return net::EncodeProto({}, {{2, 1}}); }  // It has preferences.

std::string EncodeRegistration(const std::string& socket_name, const std::string& resource) {
  return net::EncodeProto({{1, "v1beta1"}, {2, socket_name}, {3, resource}, {4, EncodePluginOptions()}});
}

// Encoded fields may simply follow each other.
std::string EncodeDeviceList(const std::vector<PluginDevice>& devices) {
  std::string list;
  for (const auto& [id, healthy, numa_node] : devices) {
    const std::string topology =
        numa_node < 0 ? "" : net::EncodeProto({{3, net::EncodeProto({{1, net::EncodeProto({}, {{1, numa_node}})}})}});
    list += net::EncodeProto({{1, net::EncodeProto({{1, id}, {2, healthy ? "Healthy" : "Unhealthy"}}) + topology}});
  }
  return list;
}

std::string EncodePreference(const Strings& ids) {
  std::string container;
  for (const std::string& id : ids) container += net::EncodeProto({{1, id}});
  return net::EncodeProto({{1, container}});
}

std::string EncodeAllocation(const ContainerEdits& edits) {
  std::string container;
  for (const auto& [name, value] : edits.variables)
    container += net::EncodeProto({{1, net::EncodeProto({{1, name}, {2, value}})}});
  for (const auto& [inside, host, read_only] : edits.mounts)
    container += net::EncodeProto({{2, net::EncodeProto({{1, inside}, {2, host}}, {{3, read_only}})}});
  for (const std::string& path : edits.device_files)
    container += net::EncodeProto({{3, net::EncodeProto({{1, path}, {2, path}, {3, "rw"}})}});
  for (const auto& [key, value] : edits.annotations)
    container += net::EncodeProto({{4, net::EncodeProto({{1, key}, {2, value}})}});
  for (const std::string& name : edits.cdi_devices) container += net::EncodeProto({{5, net::EncodeProto({{1, name}})}});
  return net::EncodeProto({{1, container}});
}

Result<DeviceRequest> DecodeDeviceRequest(const std::string& message) {
  net::ProtoFields request = BERTH_TRY(net::DecodeProto(message));
  if (request.texts[1].size() != 1) return Fail("the kubelet asks for {} containers at once", request.texts[1].size());
  net::ProtoFields container = BERTH_TRY(net::DecodeProto(request.First(1)));
  return DeviceRequest{container.texts[1], container.texts[2],
                       container.numbers.contains(3) ? container.numbers[3] : std::ssize(container.texts[1])};
}

Result<PodDevices> DecodePodDevices(const std::string& message) {
  PodDevices pods;
  net::ProtoFields list = BERTH_TRY(net::DecodeProto(message));
  for (const std::string& each : list.texts[1]) {
    net::ProtoFields pod = BERTH_TRY(net::DecodeProto(each));
    auto& containers = pods[pod.First(2) + "/" + pod.First(1)];
    for (const std::string& entry : pod.texts[3]) {
      net::ProtoFields container = BERTH_TRY(net::DecodeProto(entry));
      containers[container.First(1)] = BERTH_TRY(DecodeDevices(container.texts[2]));
    }
  }
  return pods;
}

Result<DevicesByResource> DecodeAllocatable(const std::string& message) {
  net::ProtoFields reply = BERTH_TRY(net::DecodeProto(message));
  return DecodeDevices(reply.texts[1]);
}

}  // namespace berth::devices
