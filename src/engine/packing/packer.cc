#include "engine/packing/packer.h"

#include "engine/packing/fgd.h"
#include "engine/packing/learned.h"

namespace berth::engine {
namespace {

// Every node ties, so the earliest wins.
class FirstFit final : public Packer {
 public:
  [[nodiscard]] double Loss(const Group& /*group*/, const Ask& /*ask*/, const Take& /*take*/) const override {
    return 0;
  }
};

// Prefers the node with the least left free. As in the FGD paper, 128 CPUs weigh as much as 8 GPUs.
class BestFit final : public Packer {
 public:
  [[nodiscard]] double Loss(const Group& group, const Ask& ask, const Take& /*take*/) const override {
    const Room& room = group.room;
    return static_cast<double>(room.cpu - ask.cpu) / 128 +
           static_cast<double>(room.gpu_milli - ask.cards * ask.MilliOf(room.card)) / 8;
  }
};

}  // namespace

std::unique_ptr<Packer> MakePacker(Packing packing, NodeIndex& index) {
  if (packing == Packing::kFirstFit) return std::make_unique<FirstFit>();
  if (packing == Packing::kBestFit) return std::make_unique<BestFit>();
  return packing == Packing::kFgd ? MakeFgdPacker(index) : MakeLearnedPacker(index);
}

}  // namespace berth::engine
