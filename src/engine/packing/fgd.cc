#include "engine/packing/fgd.h"

#include <algorithm>
#include <cmath>

#include "engine/packing/workload_mix.h"

namespace berth::engine {
namespace {

class FgdPacker final : public Packer {
 public:
  explicit FgdPacker(NodeIndex& index) : index_(index) {}

  void See(const Demand& demand, std::int64_t pods) override {
    if (told_) return;
    Demand seen = demand;
    seen.resources.erase(kMemory);
    mix_.Add(seen, pods);
  }

  void Foresee(const std::vector<Demand>& pods) override {
    for (const Demand& demand : pods) See(demand, 1);
    told_ = true;
  }

  void Learn() override {
    constexpr double kCovered = 0.95;
    constexpr size_t kMaxTypical = 256;
    if (!mix_.due()) return;
    const std::vector<WorkloadMix::Kind> kinds = mix_.Take(index_.gpus());
    double all = 0;
    for (const auto& kind : kinds) all += kind.pods;
    typical_.clear();
    typical_pods_ = 0;
    for (const auto& [rules, ask, pods] : kinds) {
      if (typical_pods_ >= kCovered * all || typical_.size() == kMaxTypical) break;
      typical_.push_back({index_.ReachOf(rules), ask, pods});
      typical_pods_ += pods;
    }
    ++version_;
  }

  void Prepare() override {
    for (std::int64_t layout = -1; std::exchange(layout, index_.layout()) != index_.layout();) {
      for (const Typical& kind : typical_) index_.Resolve(*kind.reach);
    }
  }

  [[nodiscard]] double Loss(const Group& group, const Ask& ask, const Take& take) const override {
    const Room& room = group.room;
    if (std::exchange(room.memo.version, version_) != version_) room.memo.worth = Fragmentation(room, group.pool);
    const int milli = ask.MilliOf(room.card);
    after_ = room;
    after_.cpu -= ask.cpu;
    after_.idle -= take.idle;
    after_.gpu_milli -= ask.cards * milli;
    for (Room::Rest& rest : after_.rests) rest.milli -= (take.opened & CardBit(rest.card)) != 0 ? milli : 0;
    if (milli < kMilli) after_.rests.insert(after_.rests.end(), take.idle, {0, 1000 - milli});
    const double growth = (Fragmentation(after_, group.pool) - room.memo.worth) / kMilli;
    return -std::floor(100 / (1 + std::exp(growth)));
  }

  [[nodiscard]] std::int64_t version() const override { return version_; }

 private:
  struct Typical {
    std::shared_ptr<Reach> reach;
    Ask ask;
    double pods = 0;
  };

  [[nodiscard]] double Fragmentation(const Room& room, PoolId pool) const {
    double sum = 0;
    for (const auto& [reach, ask, pods] : typical_) {
      const int milli = ask.MilliOf(room.card);
      std::int64_t cards = milli <= kMilli ? room.idle : 0;
      std::int64_t too_small = 0;
      for (const Room::Rest& rest : room.rests) {
        if (rest.milli >= milli) {
          ++cards;
        } else {
          too_small += rest.milli;
        }
      }
      const bool fits = ask.cards > 0 && ask.cards <= cards && ask.cpu <= room.cpu &&
                        std::ranges::binary_search(reach->pools, pool, {}, &Reach::Part::id);
      sum += pods / typical_pods_ * static_cast<double>(fits ? too_small : room.gpu_milli);
    }
    return sum;
  }

  NodeIndex& index_;
  WorkloadMix mix_;
  bool told_ = false;
  std::vector<Typical> typical_;
  double typical_pods_ = 0;
  mutable Room after_;  // Scratch space, kept to avoid allocations.
  std::int64_t version_ = 0;
};

}  // namespace

std::unique_ptr<Packer> MakeFgdPacker(NodeIndex& index) { return std::make_unique<FgdPacker>(index); }

}  // namespace berth::engine
