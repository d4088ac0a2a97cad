// A fleet, with the indexes and the packing policy needed to place pods on it.
#pragma once

#include <algorithm>
#include <map>
#include <memory>

#include "engine/packing/packer.h"
#include "engine/placement/fabric.h"
#include "engine/placement/parts.h"
#include "engine/placement/pod_affinity_index.h"
#include "engine/placement/ranking.h"

namespace berth::engine {

// A demand without its node rules, pod constraints and topology request. All pods of one shape rank the nodes alike.
struct Shape {
  Demand demand;
  Ask ask;
  std::vector<std::pair<ResourceId, std::int64_t>> amounts;
  // Requests for named slots or MIG profiles, largest first. `counted` has them as amounts, for nodes of unknown cards.
  std::vector<PartAsk> parts;
  std::vector<std::pair<ResourceId, std::int64_t>> counted;
  std::int64_t pods = 0;
  bool plain = true;  // Whether Room tracks every resource in `amounts`.
  Ranking ranking;
};

class Placer {
 public:
  explicit Placer(Packing packing) : index(fleet, packing == Packing::kFgd), packer(MakePacker(packing, index)) {}
  Placer(const Placer&) = delete;
  Placer& operator=(const Placer&) = delete;

  // Equal demands return the same Shape while a reference to it exists.
  std::shared_ptr<Shape> ShapeOf(Demand demand) {
    DropUnshared(shapes_, shapes_kept_);
    demand.rules = {.gpu_models = std::move(demand.rules.gpu_models)};
    demand.constraints = {};
    demand.fabric.reset();
    std::shared_ptr<Shape>& shape = shapes_[demand];
    if (shape) return shape;
    shape = std::make_shared<Shape>(Shape{demand, Ask::Of(demand)});
    shape->ask.cards = demand.cards;  // Claims may take GPUs that Room does not count.
    if (demand.claims && demand.claims->in_compute_domain) demand.resources[kPods] += kMilli;
    for (const auto& [resource, amount] : demand.resources) {
      (IsPartResource(resource) ? shape->counted : shape->amounts).emplace_back(fleet.IdOf(resource), amount);
      // MIG profile names begin with their compute slices, so inserting at the front puts the largest first.
      if (IsPartResource(resource))
        shape->parts.insert(shape->parts.begin(), {resource, std::max<std::int64_t>(amount / kMilli, 1)});
    }
    if (demand.cards > 0) shape->counted.emplace_back(kGpuId, Saturate(Total{demand.cards} * kMilli));
    shape->pods = AmountOf(demand.resources, kPods);
    shape->plain = std::ranges::all_of(shape->amounts, [](const auto& amount) { return amount.first < kGpuId; });
    return shape;
  }

  // The cached network topology for these levels. Valid until a node is set or removed.
  std::shared_ptr<const Fabric> FabricOf(const FabricLevels& levels) {
    constexpr size_t kMaxKept = 32;
    if (std::exchange(fabrics_version_, fleet.version()) != fleet.version() || fabrics_.size() > kMaxKept)
      fabrics_.clear();
    std::shared_ptr<const Fabric>& fabric = fabrics_[levels];
    return fabric ? fabric : fabric = std::make_shared<const Fabric>(fleet, levels);
  }

  Fleet fleet;
  PodAffinityIndex affinity_index;
  NodeIndex index;
  std::unique_ptr<Packer> packer;
  std::map<int, Ranking> gauges;  // Nodes by most free capacity; see explanation/free_capacity.h.

 private:
  std::map<Demand, std::shared_ptr<Shape>> shapes_;
  size_t shapes_kept_ = 0;
  std::map<FabricLevels, std::shared_ptr<const Fabric>> fabrics_;
  std::int64_t fabrics_version_ = -1;
};

}  // namespace berth::engine
