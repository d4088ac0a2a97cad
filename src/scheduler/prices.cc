#include "scheduler/prices.h"

#include <cmath>

#include "manifest/core/usage_annotations.h"
#include "manifest/node_groups/shapes.h"

namespace berth::scheduler {

double PriceOf(const Inventory& inventory, const Node& node) {
  const auto dollars = [](Money money, std::int64_t gpus) {
    return static_cast<double>(money.value) / kMilli / static_cast<double>(std::max<std::int64_t>(gpus, 1));
  };
  const auto label = [&](const char* key) { return node.labels.contains(key) ? node.labels.at(key) : ""; };
  if (const auto own = node.labels.find(manifest::kPriceLabel); own != node.labels.end()) {
    if (const auto price = ParseMoney(own->second)) return dollars(*price, 1);
  }
  const auto& groups = inventory.groups();
  if (const auto group = groups.find(label(kGroupLabel)); group != groups.end() && group->second->price) {
    const Node& usual = group->second->node;
    return dollars(*group->second->price,
                   usual.cards.empty() ? MilliGpusIn(usual.allocatable) / kMilli : std::ssize(usual.cards));
  }
  for (const char* cloud : {"oci", "nebius"}) {
    const manifest::MachineShape* shape = manifest::FindShape(cloud, label("node.kubernetes.io/instance-type"));
    if (shape != nullptr && shape->price) return dollars(*shape->price, shape->gpus);
  }
  return NAN;
}

}  // namespace berth::scheduler
