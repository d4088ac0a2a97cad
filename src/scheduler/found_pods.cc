#include "scheduler/found_pods.h"

#include "api/allocation.h"

namespace berth::scheduler {

void ReviseAllocation(const manifest::PodSpec& spec, std::optional<Allocation>& allocation) {
  if (allocation && allocation->queue.empty() && !spec.queue.empty()) allocation.reset();
  if (!allocation) return;
  for (const auto& [resource, amount] : manifest::RequestsOf(spec)) {
    if (amount == 0 || resource.find('/') != std::string::npos) continue;  // No extended resource can be resized.
    allocation->resources[resource] = amount;
    for (Charge& charge : allocation->charges) charge.amount = charge.resource == resource ? amount : charge.amount;
  }
}

std::vector<HeldCard> StatedCards(const Value& pod, const NodeRegistry& nodes) {
  for (PodOnCards& foreign_pod : nodes.ForeignPodsOf(pod["spec"]["nodeName"].text())) {
    if (foreign_pod.uid == UidOf(pod)) return std::move(foreign_pod.cards);
  }
  return ReadAllocation(pod).value_or(Allocation{}).cards;
}

}  // namespace berth::scheduler
