// The messages of the kubelet's device plugin API (v1beta1) and pod resources API (v1), as far as berth uses them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/selector.h"

namespace berth::devices {

struct PluginDevice {
  std::string id;
  bool healthy = true;
  int numa_node = -1;

  bool operator==(const PluginDevice&) const = default;
};

// An Allocate or GetPreferredAllocation request. A kubelet asks about only one container at a time.
struct DeviceRequest {
  Strings ids;  // The devices that the kubelet has chosen or, when it asks for a preference, the available ones.
  Strings required;
  std::int64_t count = 0;
};

struct ContainerEdits {
  struct Mount {
    std::string inside;
    std::string host;
    bool read_only = false;
  };

  Labels variables;
  std::vector<Mount> mounts;
  Strings device_files;
  Labels annotations;
  Strings cdi_devices;
};

using DevicesByResource = std::map<std::string, Strings>;
// Allocated devices by pod ("namespace/name"), and then by container. Init containers are not included.
using PodDevices = std::map<std::string, std::map<std::string, DevicesByResource>>;

std::string EncodePluginOptions();
std::string EncodeRegistration(const std::string& socket_name, const std::string& resource);
std::string EncodeDeviceList(const std::vector<PluginDevice>& devices);
std::string EncodePreference(const Strings& ids);
std::string EncodeAllocation(const ContainerEdits& edits);

// Decodes an Allocate or a GetPreferredAllocation request.
Result<DeviceRequest> DecodeDeviceRequest(const std::string& message);
Result<PodDevices> DecodePodDevices(const std::string& message);
Result<DevicesByResource> DecodeAllocatable(const std::string& message);

}  // namespace berth::devices
