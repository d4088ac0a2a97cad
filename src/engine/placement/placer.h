// A fleet, with all that finding node assignments on it needs.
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

// A demand without its node rules, its set of constraints and its fabric. All pods of one shape rank the nodes alike.
struct Shape {
  Demand demand;
  Ask ask;
  std::vector<std::pair<ResourceId, std::int64_t>> amounts;
  // What it asks for by the name of a part, the largest first; and the same as amounts, for nodes that only count.
  std::vector<PartAsk> parts;
  std::vector<std::pair<ResourceId, std::int64_t>> counted;
  std::int64_t pods = 0;
  bool plain = true;  // Whether a Room has every resource that it asks for.
  Ranking ranking;
};

class Placer {
 public:
  explicit Placer(Packing packing) : index(fleet, packing == Packing::kFgd), packer(MakePacker(packing, index)) {}
  Placer(const Placer&) = delete;
  Placer& operator=(const Placer&) = delete;

  // The same demand gives the same shape, for as long as someone holds it.
  std::shared_ptr<Shape> ShapeOf(Demand demand) {
    DropUnshared(shapes_, shapes_kept_);
    demand.rules = {};
    demand.constraints = {};
    demand.fabric.reset();
    std::shared_ptr<Shape>& shape = shapes_[demand];
    if (shape) return shape;
    shape = std::make_shared<Shape>(Shape{demand, Ask::Of(demand)});
    for (const auto& [resource, amount] : demand.resources) {
      (IsPartResource(resource) ? shape->counted : shape->amounts).emplace_back(fleet.IdOf(resource), amount);
      // Profiles' names begin with their compute slices.
      if (IsPartResource(resource))
        shape->parts.insert(shape->parts.begin(), {resource, std::max<std::int64_t>(amount / kMilli, 1)});
    }
    if (demand.cards > 0) shape->counted.emplace_back(kGpuId, Saturate(Total{demand.cards} * kMilli));
    shape->pods = AmountOf(demand.resources, kPods);
    shape->plain = std::ranges::all_of(shape->amounts, [](const auto& amount) { return amount.first < kGpuId; });
    return shape;
  }

  // Valid until a node is set or removed.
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
  std::map<int, Ranking> gauges;  // The nodes that have the most of something; see explanation/supply.h.

 private:
  std::map<Demand, std::shared_ptr<Shape>> shapes_;
  size_t shapes_kept_ = 0;
  std::map<FabricLevels, std::shared_ptr<const Fabric>> fabrics_;
  std::int64_t fabrics_version_ = -1;
};

}  // namespace berth::engine
