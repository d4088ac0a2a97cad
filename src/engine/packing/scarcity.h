// Marks up the nodes that some pods cannot do without, so that pods which could go anywhere leave them free. A pool's
// markup is the GPU demand that is confined to nodes like it, over their part of the GPUs that are free.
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
    double part = 0;  // Of all GPU demand.
  };

  void WorkOut() const;

  NodeIndex& index_;
  std::vector<Confined> confined_;
  mutable std::vector<double> markups_;  // By pool; empty until they are asked for after a Prepare().
};

}  // namespace berth::engine
