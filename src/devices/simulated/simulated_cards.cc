#include "devices/simulated/simulated_cards.h"

#include <algorithm>

#include "base/file.h"
#include "manifest/nvidia/topology_text.h"

namespace berth::devices {
namespace {

constexpr std::array<std::string_view, kSimulatedTools.size()> kScripts{
#include "nvidia-smi.sh.inc"
    ,
#include "nvidia-cuda-mps-control.sh.inc"
};

std::string LabelOr(const Node& node, const char* key) {
  const auto found = node.labels.find(key);
  return found == node.labels.end() ? "0" : found->second;
}

}  // namespace

Status InstallSimulatedTools(const std::string& folder) {
  BERTH_TRY(MakeFolder(folder, 0755));
  // Replace the scripts atomically, since jobs from before a restart may be running them.
  for (size_t i = 0; i < kScripts.size(); ++i)
    BERTH_TRY(ReplaceFile(folder + "/" + kSimulatedTools[i], kScripts[i], 0755));
  return {};
}

Result<Grant> SimulatedGrant(const Node& node, const std::vector<HeldCard>& cards) {
  Grant grant;
  std::vector<int> indexes;
  Strings lines;
  for (const HeldCard& held : cards) {
    const int index = BERTH_TRY(IndexOfCard(node, held));
    const Card& card = node.cards[index];
    const Portion& portion = held.portion;
    const auto place = static_cast<size_t>(std::ranges::find(indexes, index) - indexes.begin());
    if (place == indexes.size()) {
      indexes.push_back(index);
      lines.push_back(fmt::format("{}|{}|{}|{}|", card.uuid, card.product, card.memory.value >> 20, card.bus_id));
    }
    const std::string seed = fmt::format("{} {} {}", card.uuid, portion.profile, portion.start);
    grant.devices.push_back(portion.profile.empty() ? card.uuid : "MIG-" + StableUuid(seed));
    if (!portion.profile.empty()) lines[place] += fmt::format("{}={} ", portion.profile, grant.devices.back());
    if (portion.mps)
      grant.variables["BERTH_SIMULATED_MPS"] =
          fmt::format("{} {}", 100 / portion.replicas, (card.memory.value >> 20) / portion.replicas);
    AddShareVariables(card, held, grant);
  }
  grant.variables.insert({{"BERTH_SIMULATED_GPUS", Join(lines, "\n")},
                          {"BERTH_SIMULATED_TOPOLOGY", manifest::FormatTopology(node, indexes)},
                          {"BERTH_SIMULATED_CAPABILITY", LabelOr(node, "nvidia.com/gpu.compute.major") + "." +
                                                             LabelOr(node, "nvidia.com/gpu.compute.minor")}});
  return grant;
}

}  // namespace berth::devices
