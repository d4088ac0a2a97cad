#include "engine/placement/room.h"

#include <algorithm>

namespace berth::engine {

int Ask::MilliOf(Bytes card) const {
  if (share.memory.value == 0) return static_cast<int>(share.whole() ? kMilli : share.fraction.value);
  if (share.memory > card) return kMilli + 1;
  return static_cast<int>((Total{share.memory.value} * kMilli + card.value - 1) / card.value);
}

void Room::Measure(const NodeState& state) {
  const auto left = [&](ResourceId resource) { return std::max<std::int64_t>(Saturate(state.Free(resource)), 0); };
  cpu = left(kCpuId);
  memory = left(kMemoryId);
  pods = left(kPodsId);
  idle = state.cards.empty() ? std::min(left(kGpuId) / kMilli, std::int64_t{1} << 31) : CardCount(state.idle);
  most_bytes = most_milli = 0;
  has_gpus = state.has_gpus;
  has_parts = state.parted != 0 || (state.node->devices && state.node->devices->has_parts);
  gpu_milli = idle * kMilli;
  card = state.cards.empty() ? Bytes{} : state.cards.front().memory;
  rests.clear();
  memo = {};
  for (CardSet open = state.idle | state.opened; open != 0; open = WithoutFirstCard(open)) {
    const int index = FirstCard(open);
    const std::int64_t bytes = Saturate(state.FreeBytes(index));
    int milli = kMilli;
    if ((state.opened & CardBit(index)) != 0) {
      milli = static_cast<int>(Scale(bytes, kMilli, state.cards[index].memory.value));
      rests.push_back({index, milli});
      gpu_milli += milli;
    }
    most_bytes = std::max(most_bytes, bytes);
    most_milli = std::max(most_milli, milli);
  }
}

}  // namespace berth::engine
