#include "client/pipelines.h"

#include "api/pipeline_kinds.h"

namespace berth::client {
namespace {

// Rejects a run whose LocalQueue does not exist, since its steps would wait for ever.
Status CheckQueue(Client& client, const Value& run) {
  const std::string& name = LabelOf(run, kQueueLabel);
  if (name.empty()) return {};
  const auto queues = client.Get({"LocalQueue", KeyOf(run).ns});
  if (!queues) return {};
  Strings names;
  for (const Value& queue : *queues) names.push_back(KeyOf(queue).name);
  if (Contains(names, name)) return {};
  return Fail("namespace {} has no LocalQueue {}{}", KeyOf(run).ns, Quoted(name),
              DidYouMean(name, names, "; `berth get queues` lists them"));
}

}  // namespace

Result<Value> SubmitRun(Client& client, const Value& run, CallerContext caller) {
  BERTH_TRY(CheckQueue(client, run));
  return client.Call(SubmitPipelineRequest{KeyOf(run).ns, run, std::move(caller)});
}

Result<WatchEvent> FetchRun(const Client& client, const ObjectKey& key) {
  auto seen = BERTH_TRY(Watch(client.address(), key, "", Watch::Pods::kInclude).Next(Seconds(30)));
  if (!seen) return Fail(ErrorCode::kUnavailable, "cannot reach {}", key.Title());
  if (seen->object.is_null()) return Fail(ErrorCode::kNotFound, "there is no {} in namespace {}", key.Title(), key.ns);
  std::erase_if(seen->pods, [&](const Value& step) { return IsOutdated(step, RetriesOf(seen->object)); });
  return std::move(*seen);
}

}  // namespace berth::client
