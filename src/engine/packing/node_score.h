// Scores a node's free capacity, in GPUs that pods like those seen so far could be expected to use.
//
// An idle card scores 1, and a shared card's remainder is priced by cutting_stock.h. GPUs stranded by too little CPU or
// memory are subtracted, and room for multi-GPU pods adds a small bonus.
#pragma once

#include <vector>

#include "engine/packing/workload_mix.h"

namespace berth::engine {

class NodeScore {
 public:
  // `card` is the memory of one of the node's cards, which converts GPU memory requests to fractions.
  NodeScore(const std::vector<WorkloadMix::Kind>& kinds, Bytes card);

  [[nodiscard]] double RestWorth(int milli) const { return milli <= 0 ? 0 : rests_[milli]; }
  // The node's score. `use` is the score of its cards alone.
  [[nodiscard]] double Worth(double use, std::int64_t cpu, std::int64_t memory, std::int64_t idle) const;

 private:
  // The GPUs that would go unused for lack of one other resource, as a mean over the GPUs asked for.
  class Stranding {
   public:
    // Takes, for each kind of pod, its need of the resource per GPU and its fraction of all GPU demand.
    explicit Stranding(std::vector<std::pair<double, double>> needs = {});
    [[nodiscard]] double Of(double gpus, double free) const;

   private:
    struct Sums {
      double weight = 0;
      double weight_over_need = 0;
    };
    std::vector<double> needs_;  // Ascending.
    std::vector<Sums> from_;     // from_[i] sums over needs_[i] and all larger needs.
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
  std::vector<Size> sizes_;  // By ascending card count.
};

}  // namespace berth::engine
