// A packing policy: among the nodes that suit a pod equally, which is to get it.
#pragma once

#include <memory>

#include "engine/placement/node_index.h"
#include "model/settings.h"

namespace berth::engine {

// The cards that a pod would take, whole or in part.
struct Take {
  CardSet opened = 0;
  std::int64_t idle = 0;
  Link severed = Link::kSystem;  // The best link between them and a card that stays free.
};

class Packer {
 public:
  virtual ~Packer() = default;

  // Notes pods that have arrived. What is noted counts only from the next Learn(), which is cheap unless much is new.
  virtual void See(const Demand& /*demand*/, std::int64_t /*pods*/) {}
  virtual void Learn() {}
  // For a policy that is published as knowing the workload in advance: this is all that will come.
  virtual void Foresee(const std::vector<Demand>& /*pods*/) {}

  // Resolves the node rules that the policy has learned. Call it before Loss() and Markup().
  virtual void Prepare() {}
  // Lower is better. It depends on nothing but its arguments until version() changes.
  [[nodiscard]] virtual double Loss(const Group& group, const Ask& ask, const Take& take) const = 0;
  // How much more a positive loss counts in this pool, as things stand.
  [[nodiscard]] virtual double Markup(PoolId /*pool*/) const { return 0; }

  [[nodiscard]] virtual std::int64_t version() const { return 0; }
};

// The index must outlive it.
std::unique_ptr<Packer> MakePacker(Packing packing, NodeIndex& index);

}  // namespace berth::engine
