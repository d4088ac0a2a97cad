// The GPU models that a SimulatedNode can have, and the node labels that follow from a GPU's generation.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/text.h"
#include "model/link.h"
#include "model/mig.h"
#include "model/selector.h"

namespace berth::inline model {

struct Generation {
  int compute_major = 0;
  int compute_minor = 0;
  bool mig_capable = false;
};

struct GpuModel {
  enum class Board : std::uint8_t { kPcie, kBridgedPairs, kCubeMesh, kNvSwitch };

  std::string_view name;     // "H100-80GB"
  std::string_view product;  // "NVIDIA H100 80GB HBM3"
  std::int64_t memory_mib;
  Generation generation;
  Board board;
  int nvlinks;  // The number of NVLinks between two connected cards.
  std::uint32_t pci_id = 0;
  std::array<int, 4> instance_mib{};  // The memory of a MIG instance with 1, 2, 4 and 8 memory slices.
};

const GpuModel* FindGpuModel(std::string_view name);
Strings GpuModelNames();

// A card's NUMA node in a typical server: up to two cards share one socket, and more are split evenly over two.
int UsualNumaNode(int card, int cards);
GpuTopology UsualGpuTopology(const GpuModel& model, int cards);

// The model's standard MIG profiles. For real cards, they are normally read from the driver instead.
MigGeometry UsualGeometry(const GpuModel& model);

Labels GenerationLabels(Generation generation);

}  // namespace berth::inline model
