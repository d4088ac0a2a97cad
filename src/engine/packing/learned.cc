#include "engine/packing/learned.h"

#include <algorithm>

#include "engine/packing/node_score.h"
#include "engine/packing/scarcity.h"

namespace berth::engine {
namespace {

// These costs are so small that they only break ties.
constexpr double kGpuNodeCost = 1e-6;
constexpr double kNvLinkCost = 1e-4;

class LearnedPacker final : public Packer {
 public:
  explicit LearnedPacker(NodeIndex& index) : index_(index), scarcity_(index) {}

  void See(const Demand& demand, std::int64_t pods) override { mix_.Add(demand, pods); }

  void Learn() override {
    if (!mix_.due()) return;
    kinds_ = mix_.Take(index_.gpus());
    scarcity_.Learn(kinds_);
    by_card_ = std::ranges::any_of(kinds_, [](const auto& kind) { return kind.ask.share.memory.value > 0; });
    node_scores_.clear();
    ++version_;
  }

  void Prepare() override { scarcity_.Prepare(); }

  [[nodiscard]] double Loss(const Group& group, const Ask& ask, const Take& take) const override {
    const Room& room = group.room;
    if (room.gpu_milli == 0) return room.has_gpus ? kGpuNodeCost : 0;
    const NodeScore& node_score = NodeScoreFor(room.card);
    if (std::exchange(room.memo.version, version_) != version_) {
      room.memo.use = static_cast<double>(room.idle);
      for (const Room::Rest& rest : room.rests) room.memo.use += node_score.RestWorth(rest.milli);
      room.memo.worth = node_score.Worth(room.memo.use, room.cpu, room.memory, room.idle);
    }
    const int milli = ask.MilliOf(room.card);
    double use = room.memo.use - static_cast<double>(take.idle) * (1 - node_score.RestWorth(1000 - milli));
    for (size_t i = 0; take.opened != 0 && i < room.rests.size(); ++i) {
      const auto [card, rest] = room.rests[i];
      if ((take.opened & CardBit(card)) != 0) use -= node_score.RestWorth(rest) - node_score.RestWorth(rest - milli);
    }
    return room.memo.worth -
           node_score.Worth(use, room.cpu - ask.cpu, room.memory - ask.memory, room.idle - take.idle) + kGpuNodeCost +
           (take.severed >= Link::kNvLink ? kNvLinkCost : 0);
  }

  [[nodiscard]] double Markup(PoolId pool) const override { return scarcity_.Markup(pool); }
  [[nodiscard]] std::int64_t version() const override { return version_; }

 private:
  [[nodiscard]] const NodeScore& NodeScoreFor(Bytes card) const {
    const Bytes key = by_card_ ? card : Bytes{};
    return node_scores_.try_emplace(key, kinds_, key).first->second;
  }

  NodeIndex& index_;
  WorkloadMix mix_;
  Scarcity scarcity_;
  std::vector<WorkloadMix::Kind> kinds_;
  bool by_card_ = false;  // Whether some pods ask for GPU memory, so that scores depend on card size.
  mutable std::map<Bytes, NodeScore> node_scores_;
  std::int64_t version_ = 0;
};

}  // namespace

std::unique_ptr<Packer> MakeLearnedPacker(NodeIndex& index) { return std::make_unique<LearnedPacker>(index); }

}  // namespace berth::engine
