#include "devices/kubelet/rdma_plugin.h"

#include "devices/adapters.h"

namespace berth::devices {

RdmaPlugin::RdmaPlugin(EventLoop& loop, const std::string& kubelet, const DriverFiles& files)
    : files_(files), plugin_(loop, kubelet, kRdmaResource, [this](const auto&... asked) { Answer(asked...); }) {}

void RdmaPlugin::Follow(const Node& node) {
  adapters_ = SelectAdapters(node);
  const bool usable = !adapters_.empty() && !FindRdmaDeviceFiles(files_).empty();
  if (!usable && plugin_.devices().empty()) return;
  std::vector<PluginDevice> devices;
  devices.reserve(kRdmaUsers);
  for (int i = 0; i < kRdmaUsers; ++i) devices.push_back({std::to_string(i), usable});
  plugin_.Offer(std::move(devices));
}

void RdmaPlugin::Step() {
  if (!plugin_.devices().empty()) plugin_.Step();
}

void RdmaPlugin::Answer(const DeviceRequest& request, bool binding, const net::GrpcCall& call) const {
  if (!binding) return call.Finish(EncodePreference(request.required));
  call.Finish(
      EncodeAllocation({.variables = {{"NCCL_IB_HCA", adapters_}}, .device_files = FindRdmaDeviceFiles(files_)}));
}

}  // namespace berth::devices
