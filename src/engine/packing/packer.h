// A packing policy chooses among the nodes that suit a pod equally well.
#pragma once

#include <memory>

#include "engine/placement/node_index.h"
#include "model/settings.h"

namespace berth::engine {

// The cards that a pod would take, whole or in part.
struct Take {
  CardSet opened = 0;
  std::int64_t idle = 0;
  Link severed = Link::kSystem;  // The best link between a taken card and one that stays free.
};

class Packer {
 public:
  virtual ~Packer() = default;

  // Records submitted pods. They take effect at the next Learn(), which is cheap unless many pods are new.
  virtual void See(const Demand& /*demand*/, std::int64_t /*pods*/) {}
  virtual void Learn() {}
  // Gives all future pods to a policy whose published form knows the workload in advance.
  virtual void Foresee(const std::vector<Demand>& /*pods*/) {}

  // Resolves the node rules that the policy has learned. Call it before Loss() and Markup().
  virtual void Prepare() {}
  // The cost of this placement; lower is better. Depends only on the arguments until version() changes.
  [[nodiscard]] virtual double Loss(const Group& group, const Ask& ask, const Take& take) const = 0;
  // The extra weight of a positive Loss() in this pool, for nodes that are scarce now.
  [[nodiscard]] virtual double Markup(PoolId /*pool*/) const { return 0; }

  [[nodiscard]] virtual std::int64_t version() const { return 0; }
};

// The index must outlive the packer.
std::unique_ptr<Packer> MakePacker(Packing packing, NodeIndex& index);

}  // namespace berth::engine
