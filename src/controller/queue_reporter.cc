#include "controller/queue_reporter.h"

#include "base/log.h"
#include "scheduler/usage.h"

namespace berth::controller {
namespace {

// A LocalQueue's status: the flavors and resources of its ClusterQueue's status, with the LocalQueue's own totals.
Value LocalStatus(const Value& whole, const LocalQueue& queue, const engine::QueueLoad& load) {
  Value object;
  Value& status = object.At("status") =
      Value::Map({{"pendingWorkloads", load.waiting}, {"admittedWorkloads", load.running}});
  for (const Value& flavor : whole["flavorsUsage"].items()) {
    Value used = Value::Map({{"name", flavor["name"]}, {"resources", Value::List()}});
    for (const Value& resource : flavor["resources"].items()) {
      const std::string& name = resource["name"].text();
      const auto charge = load.charges.find({flavor["name"].text(), name});
      const std::int64_t total = charge == load.charges.end() ? 0 : FromQuotaUnits(name, Saturate(charge->second));
      used.At("resources").Append(Value::Map({{"name", name}, {"total", FormatQuantity(name, total)}}));
    }
    status.At("flavorsUsage").Append(std::move(used));
  }
  if (queue.stop != StopPolicy::kNone) {
    SetCondition(object, "Active", false, "Stopped");
  } else if (whole.is_null()) {
    SetCondition(object, "Active", false, "Invalid",
                 fmt::format("ClusterQueue {} does not exist", Quoted(queue.cluster_queue)));
  } else {
    status.At("conditions") = whole["conditions"];
  }
  return object["status"];
}

}  // namespace

void QueueReporter::Observe(const ObjectKey& key, const Value* object) {
  if (object == nullptr) return static_cast<void>(queues_.erase(key));
  Entry& entry = queues_[key];
  if (entry.uid != UidOf(*object))
    entry = {kube::PathOf(*object) + "/status", UidOf(*object), (*object)["apiVersion"].text().ends_with("v1beta1")};
  entry.condition = ConditionOf(*object, "Active");
}

void QueueReporter::Step(kube::Api& api, scheduler::Scheduler& scheduler) {
  const Duration now = Uptime();
  if (!due_ || now < next_round_ || queues_.empty() || api.pending() > 0) return;
  due_ = false;
  const engine::Engine& engine = scheduler.engine();
  const scheduler::Usage usage(engine);
  auto loads = engine.CountLoads();
  std::map<std::string, std::int64_t> running;
  for (const auto& [name, load] : loads) {
    if (const LocalQueue* queue = engine.policy().FindLocalQueue(name.first, name.second))
      running[queue->cluster_queue] += load.running;
  }
  std::map<std::string, Value> wholes;
  for (auto& [key, entry] : queues_) {  // ClusterQueues sort first.
    if (key.kind == "ClusterQueue") {
      Value& status = wholes[key.name] = usage.OfQueue(key.name);
      status.At("admittedWorkloads") = running[key.name];
      Write(api, key, entry, status);
    } else {
      const LocalQueue& queue = *engine.policy().FindLocalQueue(key.ns, key.name);
      Value status = LocalStatus(wholes[queue.cluster_queue], queue, loads[{key.ns, key.name}]);
      const auto whole = engine.policy().cluster_queues.find(queue.cluster_queue);
      if (whole != engine.policy().cluster_queues.end() && whole->second.by_past_use)
        status.At("fairSharing").At("pastUse") =
            Value::Number(fmt::format("{:.2f}", engine.PastUseOf(key.ns, key.name)));
      Write(api, key, entry, std::move(status));
    }
  }
  next_round_ = Uptime() + std::max<Duration>(Seconds(1), 50 * (Uptime() - now));
}

void QueueReporter::Write(kube::Api& api, const ObjectKey& key, Entry& entry, Value status) {
  if (status == entry.written) return;
  entry.written = status;
  // Kueue's CRDs require these fields. Every field is written, since a merge patch keeps those that are left out.
  Value& condition = status.At("conditions").items().front();
  condition.At("message") = condition["message"].text();
  condition.At("lastTransitionTime") = condition["status"] == entry.condition["status"]
                                           ? entry.condition["lastTransitionTime"]
                                           : FormatTime(SystemClock().Now());
  status.At("reservingWorkloads") = Value(status["admittedWorkloads"]);
  status.At("flavorsReservation") = Value(status.At("flavorsUsage"));
  if (key.kind == "ClusterQueue") {
    status.At("cohort");
    status.At("fairSharing");
  } else if (entry.old_spelling) {
    status.At("flavorUsage") = Value(status["flavorsUsage"]);
  }
  api.Send(kube::Patching(entry.path, Value::Map({{"status", status}})), [this, key](const kube::ApiReply& reply) {
    const auto failed = reply.ok() ? queues_.end() : queues_.find(key);
    if (failed == queues_.end()) return;
    LogWarning(fmt::format("cannot write the status of {}: {}", key.Title(), reply.error));
    failed->second.written = {};
    due_ = true;
    next_round_ = Uptime() + Seconds(10);
  });
}

}  // namespace berth::controller
