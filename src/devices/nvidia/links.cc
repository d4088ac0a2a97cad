#include "devices/nvidia/links.h"

#include <algorithm>

namespace berth::devices {
namespace {

struct NvLinkEnds {
  std::vector<int> to_card;
  int to_switches = 0;  // The links to NVSwitches, which all peers behind the switches share.
};

NvLinkEnds FollowLinks(const nvml::Functions& api, nvml::Device device, const std::vector<Card>& cards) {
  NvLinkEnds ends{std::vector<int>(cards.size())};
  for (unsigned link = 0; device != nullptr && link < nvml::kMaxLinks; ++link) {
    int active = 0;
    if (api.link_state(device, link, &active) != nvml::kSuccess || active == 0) continue;
    int type = 0;
    nvml::PciInfo far_end{};
    if (api.link_end_type(device, link, &type) == nvml::kSuccess && type == nvml::kLinkEndsAtSwitch) {
      ++ends.to_switches;
    } else if (api.link_end(device, link, &far_end) == nvml::kSuccess) {
      const auto peer =
          std::ranges::find(cards, Lower(far_end.bus_id.data()), [](const Card& card) { return Lower(card.bus_id); });
      if (peer != cards.end()) ++ends.to_card[peer - cards.begin()];
    }
  }
  return ends;
}

Link PciePath(const nvml::Functions& api, nvml::Device a, nvml::Device b) {
  int level = nvml::kSystem;
  if (a == nullptr || b == nullptr || api.common_ancestor(a, b, &level) != nvml::kSuccess) return Link::kSystem;
  if (level <= nvml::kSinglePcieSwitch) return Link::kPcieSwitch;
  if (level <= nvml::kMultiplePcieSwitches) return Link::kPcieSwitches;
  if (level <= nvml::kHostBridge) return Link::kHostBridge;
  return level <= nvml::kNumaNode ? Link::kNumaNode : Link::kSystem;
}

}  // namespace

GpuTopology FindGpuTopology(const nvml::Functions& api, const std::vector<nvml::Device>& devices,
                            const std::vector<Card>& cards) {
  GpuTopology gpu_topology(static_cast<int>(devices.size()));
  std::vector<NvLinkEnds> ends;
  for (int a = 0; a < gpu_topology.cards(); ++a) {
    ends.push_back(FollowLinks(api, devices[a], cards));
    for (int b = 0; b < a; ++b) {
      const int nvlinks = ends[a].to_card[b] + std::min(ends[a].to_switches, ends[b].to_switches);
      gpu_topology.Set(a, b, nvlinks > 0 ? NvLinks(nvlinks) : PciePath(api, devices[a], devices[b]));
    }
  }
  return gpu_topology;
}

}  // namespace berth::devices
