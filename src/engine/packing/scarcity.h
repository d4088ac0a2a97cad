// Penalizes nodes that some pods are restricted to, so that unrestricted pods leave them free. A pool's markup is the
// fraction of GPU demand restricted to such nodes, divided by those nodes' fraction of the free GPUs.
#pragma once

#include <memory>
#include <vector>

#include "engine/packing/workload_mix.h"
#include "engine/placement/node_index.h"

namespace berth::engine {

class Scarcity {
 public:
  explicit Scarcity(NodeIndex& index) : index_(index) {}

  void Learn(const std::vector<WorkloadMix::Kind>& kinds);
  // As Packer::Prepare().
  void Prepare();
  [[nodiscard]] double Markup(PoolId pool) const;

 private:
  struct Confined {
    std::shared_ptr<Reach> reach;
    double part = 0;  // Fraction of all GPU demand.
  };

  void WorkOut() const;

  NodeIndex& index_;
  std::vector<Confined> confined_;
  mutable std::vector<double> markups_;  // Indexed by pool. Cleared by Prepare(), and computed on demand.
};

}  // namespace berth::engine
