#include "engine/quota/routing.h"

namespace berth::engine {
namespace {

std::string WhyNotAdmitted(const Policy& policy, const ClusterQueue& queue, const std::string& ns) {
  const std::string name = Quoted(queue.name);
  if (const std::string why = policy.WhyInactive(queue); !why.empty()) {
    return fmt::format("ClusterQueue {} is inactive: {}", name, why);
  }
  if (!queue.namespace_selector) {
    return fmt::format("ClusterQueue {} admits no namespace; give it \"namespaceSelector: {{}}\"", name);
  }
  if (Matches(*queue.namespace_selector, LabelsOfNamespace(policy.namespace_labels, ns))) return "";
  return fmt::format("ClusterQueue {} admits only namespaces with {}, and {} is not one", name,
                     Describe(*queue.namespace_selector), Quoted(ns));
}

}  // namespace

Route FindRoute(const Policy& policy, const std::string& ns, const std::string& local_queue) {
  const std::string name = LocalQueueName(local_queue);
  const LocalQueue* local = policy.FindLocalQueue(ns, name);
  if (local == nullptr) {
    if (!local_queue.empty()) return {nullptr, Wait{Reason::kInvalid, policy.DescribeMissingLocalQueue(ns, name)}};
    return {};
  }
  const auto found = policy.cluster_queues.find(local->cluster_queue);
  if (!local->fault.empty() || found == policy.cluster_queues.end()) {
    const std::string fault = local->fault.empty()
                                  ? DescribeMissing("ClusterQueue", local->cluster_queue,
                                                    KeysNear(policy.cluster_queues, local->cluster_queue))
                                  : local->fault;
    return {nullptr, Wait{Reason::kInvalid, fmt::format("LocalQueue {} is broken: {}", Quoted(name), fault)}};
  }
  const ClusterQueue& queue = found->second;
  if (std::string why = WhyNotAdmitted(policy, queue, ns); !why.empty()) return {&queue, Wait{Reason::kInvalid, why}};
  const bool stopped_here = local->stop != StopPolicy::kNone;
  if (!stopped_here && queue.stop == StopPolicy::kNone) return {&queue};
  return {&queue, Wait{Reason::kHeld, fmt::format("{} {} is stopped; set its stopPolicy to None",
                                                  stopped_here ? "LocalQueue" : "ClusterQueue",
                                                  Quoted(stopped_here ? name : queue.name))}};
}

}  // namespace berth::engine
