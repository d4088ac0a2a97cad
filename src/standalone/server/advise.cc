#include <algorithm>

#include "pipelines/live_status.h"
#include "scheduler/answers.h"
#include "standalone/server/access.h"

namespace berth::standalone {
namespace {

std::optional<ObjectKey> FirstWaitingPod(const Call& call, const Value& workload) {
  if (KeyOf(workload).kind == "Pod") return KeyOf(workload);
  if (IsPipelineKind(KeyOf(workload).kind)) {
    const std::vector<Value> owned = call.store.OwnedBy(UidOf(workload));
    const Value* next = KeyOf(workload).kind == kRunKind ? pipelines::FirstWaitingStep(owned)
                        : owned.empty()                  ? nullptr
                                                         : &owned.back();
    return next != nullptr ? FirstWaitingPod(call, *next) : std::nullopt;
  }
  if (KeyOf(workload).kind == "Notebook") {
    const std::vector<Value> pods = call.store.OwnedBy(UidOf(workload));
    return pods.empty() ? std::nullopt : std::optional(KeyOf(pods.front()));
  }
  const OwnedPods* owned_pods = call.cluster.owners().Find(UidOf(workload));
  if (owned_pods == nullptr) return std::nullopt;
  const auto pod = std::ranges::find_if(owned_pods->pods, [](const auto& entry) { return !entry.second.running; });
  return pod == owned_pods->pods.end() ? std::nullopt
                                       : std::optional(ObjectKey{"Pod", owned_pods->owner.ns, pod->first});
}

}  // namespace

Result<Value> Advise(const Call& call) {
  const auto pod = FirstWaitingPod(call, BERTH_TRY(Fetch(call, RequestedKey(call.request))));
  const engine::Advice advice = (pod ? call.cluster.scheduler().Advise(*pod) : std::nullopt).value_or(engine::Advice{});
  return scheduler::DescribeAdvice(advice);
}

}  // namespace berth::standalone
