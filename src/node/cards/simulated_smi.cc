#include "node/cards/simulated_smi.h"

#include <sys/stat.h>

#include <cstdio>

#include "base/file.h"
#include "manifest/topology_text.h"

namespace berth {
namespace {

constexpr std::string_view kScript =
#include "nvidia-smi.sh.inc"
    ;

std::string LabelOr(const Node& node, const char* key) {
  const auto found = node.labels.find(key);
  return found == node.labels.end() ? "0" : found->second;
}

}  // namespace

Status InstallSimulatedSmi(const std::string& folder) {
  BERTH_TRY(MakeFolder(folder, 0755));
  // Replaced by a rename, since jobs from before a restart may be running it.
  const std::string path = folder + "/nvidia-smi";
  const std::string draft = path + ".new";
  BERTH_TRY(WriteFile(draft, kScript));
  if (chmod(draft.c_str(), 0755) != 0 || std::rename(draft.c_str(), path.c_str()) != 0)
    return FailErrno("cannot install {}", path);
  return {};
}

Labels SimulatedSmiVariables(const Node& node, const std::vector<int>& cards) {
  Strings lines;
  for (const int index : cards) {
    const Card& card = node.cards[index];
    lines.push_back(fmt::format("{}|{}|{}|{}", card.uuid, card.product, card.memory.value >> 20, card.bus_id));
  }
  return {{"BERTH_SIMULATED_GPUS", Join(lines, "\n")},
          {"BERTH_SIMULATED_TOPOLOGY", FormatTopology(node, cards)},
          {"BERTH_SIMULATED_CAPABILITY",
           LabelOr(node, "nvidia.com/gpu.compute.major") + "." + LabelOr(node, "nvidia.com/gpu.compute.minor")}};
}

}  // namespace berth
