// What a node's free room is worth, in GPUs that the workload seen so far could be expected to use.
//
// It starts from the cards: an idle one is worth 1, and a rest what cutting_stock.h says. From that go the cards that
// too little CPU or memory would strand, and to it comes a small bonus for room for pods of several cards.
#pragma once

#include <vector>

#include "engine/packing/workload_mix.h"

namespace berth::engine {

class NodeScore {
 public:
  // For nodes whose cards have this much memory, which decides how large a share of memory is.
  NodeScore(const std::vector<WorkloadMix::Kind>& kinds, Bytes card);

  [[nodiscard]] double RestWorth(int milli) const { return milli <= 0 ? 0 : rests_[milli]; }
  // `use` is the worth of the cards alone.
  [[nodiscard]] double Worth(double use, std::int64_t cpu, std::int64_t memory, std::int64_t idle) const;

 private:
  // The GPUs that would go unused for lack of one other resource, as a mean over the GPUs asked for.
  class Stranding {
   public:
    // Takes each kind's need of the resource for one GPU, with its part of all GPUs asked for.
    explicit Stranding(std::vector<std::pair<double, double>> needs = {});
    [[nodiscard]] double Of(double gpus, double free) const;

   private:
    struct Sums {
      double weight = 0;
      double weight_over_need = 0;
    };
    std::vector<double> needs_;  // Rising.
    std::vector<Sums> from_;     // Over the needs from each on.
  };

  struct Size {
    std::int64_t cards = 0;
    double cpu = 0;  // The mean request.
    double memory = 0;
    double bonus = 0;
  };

  void LearnRests(const std::vector<WorkloadMix::Kind>& kinds, Bytes card);
  void LearnSizes(const std::vector<WorkloadMix::Kind>& kinds, double all_gpus);

  std::vector<double> rests_;
  Stranding cpu_;
  Stranding memory_;
  std::vector<Size> sizes_;  // Rising.
};

}  // namespace berth::engine
