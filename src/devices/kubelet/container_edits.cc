#include "devices/kubelet/container_edits.h"

#include <algorithm>

#include "base/file.h"
#include "devices/nvidia/cdi_spec.h"

namespace berth::devices {

bool UsesCdi(const DeviceListStrategy& list_strategy) {
  return Contains(list_strategy.ways, "cdi-cri") || Contains(list_strategy.ways, "cdi-annotations");
}

ContainerEdits EditsFor(const Grant& grant, const DeviceListStrategy& list_strategy, const DriverFiles& files) {
  constexpr const char* kVisible = "NVIDIA_VISIBLE_DEVICES";
  constexpr const char* kDeviceFolder = "/var/run/nvidia-container-devices";
  ContainerEdits edits{grant.variables};
  edits.variables[kGpuUuidsVariable] = Join(grant.devices, ",");
  Strings names;
  for (const std::string& uuid : grant.devices) names.push_back(fmt::format("{}={}", kCdiKind, uuid));
  if (Contains(list_strategy.ways, "cdi-cri")) edits.cdi_devices = names;
  // A container can have devices of several resources, and so several such annotations.
  if (Contains(list_strategy.ways, "cdi-annotations"))
    edits.annotations[fmt::format("cdi.k8s.io/berth_{:016x}", StableHash(Join(names, ",")))] = Join(names, ",");
  // Always set NVIDIA_VISIBLE_DEVICES, since many images set it to "all".
  edits.variables[kVisible] = Contains(list_strategy.ways, "envvar") ? Join(grant.devices, ",") : "void";
  if (Contains(list_strategy.ways, "volume-mounts")) {
    edits.variables[kVisible] = kDeviceFolder;
    for (const std::string& uuid : grant.devices)
      edits.mounts.push_back({fmt::format("{}/{}", kDeviceFolder, uuid), "/dev/null", true});
  }
  if (list_strategy.device_files && edits.variables[kVisible] != "void") {
    Strings paths = grant.device_files;
    paths.insert(paths.end(), {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset"});
    for (const std::string& path : paths) {
      if (!Contains(edits.device_files, path) && PathExists(files.Reach(path))) edits.device_files.push_back(path);
    }
  }
  for (const std::string& name : list_strategy.switches) edits.variables[name] = "enabled";
  if (grant.mps_pipes.empty()) return edits;
  edits.mounts.push_back({edits.variables["CUDA_MPS_PIPE_DIRECTORY"] = "/mps/pipe", grant.mps_pipes});
  edits.mounts.push_back({"/dev/shm", grant.mps_shared_memory});
  return edits;
}

}  // namespace berth::devices
