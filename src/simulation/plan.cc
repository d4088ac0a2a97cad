#include "simulation/plan.h"

#include "control/scheduler.h"
#include "manifest/nodes.h"
#include "simulation/expansion.h"

namespace berth {
namespace {

bool IsRunning(const Value& pod) { return !pod["spec"]["nodeName"].text().empty(); }

Value DescribePod(const ExpandedPod& entry, const Engine& engine, const Plan& plan) {
  const ObjectKey key = KeyOf(entry.pod);
  const auto held = engine.allocations().find(PodId(key));
  const bool waits = held == engine.allocations().end();
  const Allocation allocation = waits ? Allocation{} : held->second;
  const auto listed = plan.waits.find(PodId(key));
  const Wait wait = listed != plan.waits.end() ? listed->second : Wait{Reason::kInvalid, entry.fault};
  return Value::Map({{"namespace", key.ns},
                     {"name", key.name},
                     {"owner", entry.owner.kind + "/" + entry.owner.name},
                     {"action", waits                  ? "wait"
                                : IsRunning(entry.pod) ? "keep"
                                                       : "start"},
                     {"node", allocation.node},
                     {"gpus", Value::Of(allocation.CardIndexes())},
                     {"reason", waits ? ReasonName(wait.reason) : ""},
                     {"message", waits ? wait.message : ""}});
}

}  // namespace

Value MakePlan(const Loaded& loaded) {
  Scheduler scheduler({.from_files = true});
  for (const Manifest& manifest : loaded.manifests) {
    const ObjectKey key = KeyOf(manifest.object);
    if (key.kind != "Pod") scheduler.Observe(key, &manifest.object);
  }
  const std::vector<ExpandedPod> pods = ExpandPods(loaded);
  // Pods that say which cards they hold go first, so that the others are not taken to hold those.
  for (const bool names_cards : {true, false}) {
    for (const ExpandedPod& entry : pods) {
      if (AnnotationOf(entry.pod, kGpusAnnotation).empty() == names_cards) continue;
      if (entry.fault.empty() || IsRunning(entry.pod)) scheduler.Observe(KeyOf(entry.pod), &entry.pod);
    }
  }
  const Plan plan = scheduler.Decide(Engine::Waits::kList);

  Value result = Value::Map({{"pods", Value::List()}, {"nodes", Value::List()}, {"scaleUp", Value::List()}});
  for (const ExpandedPod& entry : pods) {
    if (!HasFinished(entry.pod)) result.At("pods").Append(DescribePod(entry, scheduler.engine(), plan));
  }
  for (const NodeState& state : scheduler.engine().fleet().nodes()) {
    result.At("nodes").Append(Value::Map({{"name", state.node->name},
                                          {"labels", Value::Of(state.node->labels)},
                                          {"allocatable", WriteQuantities(state.node->allocatable)}}));
  }
  return result;
}

}  // namespace berth
