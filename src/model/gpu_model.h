// The cards that a SimulatedNode can have, and the labels that follow from a card's generation.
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
  int nvlinks;  // Between two joined cards.
  std::uint32_t pci_id = 0;
  std::array<int, 4> instance_mib{};  // Of a MIG instance of 1, 2, 4 and 8 memory slices.
};

const GpuModel* FindGpuModel(std::string_view name);
Strings GpuModelNames();

// The socket of a card in the usual server: one socket up to two cards, and two sockets with half each above that.
int UsualNumaNode(int card, int cards);
GpuTopology UsualGpuTopology(const GpuModel& model, int cards);

// Real cards are asked for theirs.
MigGeometry UsualGeometry(const GpuModel& model);

Labels GenerationLabels(Generation generation);

}  // namespace berth::inline model
