#include "model/gpu_model.h"

#include <array>
#include <bit>

namespace berth::inline model {
namespace {

using enum GpuModel::Board;

constexpr std::array<GpuModel, 13> kModels{{
    {"T4", "Tesla T4", 15360, {7, 5, false}, kPcie, 0},
    {"V100", "Tesla V100-SXM2-16GB", 16384, {7, 0, false}, kCubeMesh, 0},
    {"A10", "NVIDIA A10", 23028, {8, 6, false}, kPcie, 0},
    {"L4", "NVIDIA L4", 23034, {8, 9, false}, kPcie, 0},
    {"L40S", "NVIDIA L40S", 46068, {8, 9, false}, kPcie, 0},
    {"A30", "NVIDIA A30", 24576, {8, 0, true}, kBridgedPairs, 4, 0x20B710DE, {5952, 11968, 24000}},
    {"A100-40GB", "NVIDIA A100-SXM4-40GB", 40960, {8, 0, true}, kNvSwitch, 12, 0x20B010DE, {4864, 9984, 20096, 40192}},
    {"A100-80GB", "NVIDIA A100-SXM4-80GB", 81920, {8, 0, true}, kNvSwitch, 12, 0x20B210DE, {9728, 19968, 40192, 80640}},
    {"H100-80GB", "NVIDIA H100 80GB HBM3", 81559, {9, 0, true}, kNvSwitch, 18, 0x233010DE, {9984, 20096, 40448, 81152}},
    {"H100-NVL", "NVIDIA H100 NVL", 95830, {9, 0, true}, kBridgedPairs, 12, 0x232110DE, {11008, 22144, 47488, 95360}},
    {"H200", "NVIDIA H200", 143771, {9, 0, true}, kNvSwitch, 18, 0x233510DE, {16384, 33280, 71168, 143360}},
    {"B200", "NVIDIA B200", 183359, {10, 0, true}, kNvSwitch, 18, 0x290110DE, {20992, 45312, 91136, 182784}},
    {"B300", "NVIDIA B300 SXM6 AC", 275040, {10, 3, true}, kNvSwitch, 18, 0x318210DE, {31488, 67968, 136704, 274176}},
}};

// NVLinks between the eight cards of a DGX-1.
constexpr std::array<std::string_view, 8> kCubeMeshLinks{"01122000", "10210200", "12020010", "21200001",
                                                         "20000112", "02001021", "00101202", "00012120"};

int NvLinksBetween(const GpuModel& model, int a, int b) {
  if (model.board == kCubeMesh) return a / 8 == b / 8 ? kCubeMeshLinks[a % 8][b % 8] - '0' : 0;
  return model.board == kBridgedPairs && a / 2 != b / 2 ? 0 : model.nvlinks;
}

std::string_view Family(Generation generation) {
  switch (generation.compute_major) {
    case 6:
      return "pascal";
    case 7:
      return generation.compute_minor < 5 ? "volta" : "turing";
    case 8:
      return generation.compute_minor < 9 ? "ampere" : "ada-lovelace";
    case 9:
      return "hopper";
    case 10:
    case 12:
      return "blackwell";
    default:
      return "undefined";
  }
}

}  // namespace

const GpuModel* FindGpuModel(std::string_view name) {
  for (const GpuModel& model : kModels) {
    if (model.name == name) return &model;
  }
  return nullptr;
}

Strings GpuModelNames() {
  Strings names;
  for (const GpuModel& model : kModels) names.emplace_back(model.name);
  return names;
}

int UsualNumaNode(int card, int cards) { return cards > 2 && card >= (cards + 1) / 2 ? 1 : 0; }

GpuTopology UsualGpuTopology(const GpuModel& model, int cards) {
  GpuTopology gpu_topology(cards);
  for (int a = 0; a < cards; ++a) {
    for (int b = 0; b < a; ++b) {
      const Link pcie = UsualNumaNode(a, cards) == UsualNumaNode(b, cards) ? Link::kNumaNode : Link::kSystem;
      const int nvlinks = NvLinksBetween(model, a, b);
      gpu_topology.Set(a, b, nvlinks > 0 ? NvLinks(nvlinks) : pcie);
    }
  }
  return gpu_topology;
}

MigGeometry UsualGeometry(const GpuModel& model) {
  if (!model.generation.mig_capable) return {};
  // These names are only suffixes; the "1g.10gb" part is prepended below.
  std::vector<MigProfile> profiles{{"", 1, 1, 7, {0, 1, 2, 3, 4, 5, 6}},
                                   {"+me", 1, 1, 1, {0, 1, 2, 3, 4, 5, 6}},
                                   {"", 1, 2, 4, {0, 2, 4, 6}},
                                   {"", 2, 2, 3, {0, 2, 4}},
                                   {"", 3, 4, 2, {0, 4}},
                                   {"", 4, 4, 1, {0}},
                                   {"", 7, 8, 1, {0}}};
  if (model.instance_mib.back() == 0) {
    profiles = {{"", 1, 1, 4, {0, 1, 2, 3}},
                {"+me", 1, 1, 1, {0, 1, 2, 3}},
                {"", 2, 2, 2, {0, 2}},
                {"+me", 2, 2, 1, {0, 2}},
                {"", 4, 4, 1, {0}}};
  }
  for (MigProfile& profile : profiles) {
    profile.memory = Mebibytes(model.instance_mib[std::countr_zero(static_cast<unsigned>(profile.size))]);
    profile.name.insert(0, NameMigProfile(profile.compute, profile.memory, Mebibytes(model.memory_mib)));
  }
  return MigGeometry(std::move(profiles));
}

Labels GenerationLabels(Generation generation) {
  return {{"nvidia.com/gpu.family", std::string(Family(generation))},
          {"nvidia.com/gpu.compute.major", std::to_string(generation.compute_major)},
          {"nvidia.com/gpu.compute.minor", std::to_string(generation.compute_minor)},
          {"nvidia.com/mig.capable", generation.mig_capable ? "true" : "false"}};
}

}  // namespace berth::inline model
