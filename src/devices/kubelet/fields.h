// The field numbers of the kubelet's device plugin API (v1beta1) and pod resources API (v1), under the messages' names.
#pragma once

#include <cstdint>

namespace berth::devices::proto {

struct DevicePluginOptions {
  enum Field : std::uint8_t { kGetPreferredAllocationAvailable = 2 };
};
struct RegisterRequest {
  enum Field : std::uint8_t { kVersion = 1, kEndpoint = 2, kResourceName = 3, kOptions = 4 };
};
struct ListAndWatchResponse {
  enum Field : std::uint8_t { kDevices = 1 };
};
struct Device {
  enum Field : std::uint8_t { kId = 1, kHealth = 2, kTopology = 3 };
};
struct TopologyInfo {
  enum Field : std::uint8_t { kNodes = 1 };
};
struct NumaNode {
  enum Field : std::uint8_t { kId = 1 };
};
// The requests and the responses of both Allocate and GetPreferredAllocation.
struct PerContainer {
  enum Field : std::uint8_t { kContainers = 1 };
};
// In a ContainerAllocateRequest, the first field holds the chosen devices, and there is no other.
struct ContainerPreferredAllocationRequest {
  enum Field : std::uint8_t { kAvailableDeviceIds = 1, kMustIncludeDeviceIds = 2, kAllocationSize = 3 };
};
struct ContainerPreferredAllocationResponse {
  enum Field : std::uint8_t { kDeviceIds = 1 };
};
struct ContainerAllocateResponse {
  enum Field : std::uint8_t { kEnvs = 1, kMounts = 2, kDevices = 3, kAnnotations = 4, kCdiDevices = 5 };
};
struct Mount {
  enum Field : std::uint8_t { kContainerPath = 1, kHostPath = 2, kReadOnly = 3 };
};
struct DeviceSpec {
  enum Field : std::uint8_t { kContainerPath = 1, kHostPath = 2, kPermissions = 3 };
};
struct CdiDevice {
  enum Field : std::uint8_t { kName = 1 };
};
struct ListPodResourcesResponse {
  enum Field : std::uint8_t { kPodResources = 1 };
};
struct PodResources {
  enum Field : std::uint8_t { kName = 1, kNamespace = 2, kContainers = 3 };
};
struct ContainerResources {
  enum Field : std::uint8_t { kName = 1, kDevices = 2 };
};
struct ContainerDevices {
  enum Field : std::uint8_t { kResourceName = 1, kDeviceIds = 2 };
};
struct AllocatableResourcesResponse {
  enum Field : std::uint8_t { kDevices = 1 };
};

}  // namespace berth::devices::proto
