#include "client/pipelines.h"

#include "api/pipeline_kinds.h"
#include "client/cluster/changes.h"
#include "client/cluster/remote_cluster.h"
#include "client/notebooks.h"
#include "manifest/core/usage_annotations.h"
#include "pipelines/compiled/pipeline.h"
#include "pipelines/output_files.h"

namespace berth::client {
namespace {

Result<Value> SubmitRunToCluster(kube::Api& api, const Value& run) {
  const std::string ns = KeyOf(run).ns;
  Findings ignored;
  const std::string claim = ArtifactClaimOf(run);
  Strings warnings;
  if (const auto pipeline = pipelines::Pipeline::Read(run["spec"], ignored); pipeline && pipeline->has_artifacts()) {
    const kube::ApiReply found = api.Exchange({.path = kube::PathOf(ObjectKey{"PersistentVolumeClaim", ns, claim})});
    if (found.status == 404) {
      return Fail(
          "the pipeline has artifacts, and namespace {} has no claim {} for them; create one that is ReadWriteMany, or "
          "name one with --volume",
          ns, claim);
    }
    if (found.ok() && !Contains(BERTH_TRY(found.Parsed())["spec"]["accessModes"].AsStrings(), "ReadWriteMany"))
      warnings.push_back(
          fmt::format("claim {} is not ReadWriteMany, so steps on different nodes cannot use it at once", claim));
  }
  const kube::ApiReply reply = api.Exchange(kube::Writing("POST", kube::PathOf(ObjectKey{kRunKind, ns}), run));
  if (reply.status == 404 && !api.Exchange({.path = kube::PathOf(ObjectKey{kRunKind, ns}) + "?limit=1"}).ok())
    return Fail("this cluster has no PipelineRuns; install berth's chart with pipelines.enabled=true");
  Value entry = EntryOf(BERTH_TRY(reply.Parsed()));
  entry.At("warnings") = Value::Of(warnings);
  return entry;
}

// A step would wait for ever.
Status CheckQueue(Client& client, const Value& run) {
  const std::string& name = LabelOf(run, kQueueLabel);
  if (name.empty()) return {};
  const auto queues = client.Call(Value::Map({{"op", "get"}, {"kind", "LocalQueue"}, {"namespace", KeyOf(run).ns}}));
  if (!queues) return {};
  Strings names;
  for (const Value& queue : (*queues)["items"].items()) names.push_back(KeyOf(queue).name);
  if (Contains(names, name)) return {};
  return Fail("namespace {} has no LocalQueue {}{}", KeyOf(run).ns, Quoted(name),
              DidYouMean(name, names, "; `berth get queues` lists them"));
}

}  // namespace

Result<Value> SubmitRun(Client& client, const Value& run, Value caller) {
  BERTH_TRY(CheckQueue(client, run));
  if (RemoteCluster* cluster = client.address().cluster.get()) {
    Value signed_run = run;
    if (const auto user = FetchUserName(*cluster)) Annotate(signed_run, manifest::kOwnerAnnotation, *user);
    return SubmitRunToCluster(cluster->api(), signed_run);
  }
  caller.At("op") = "submitPipeline";
  caller.At("namespace") = KeyOf(run).ns;
  caller.At("run") = run;
  return client.Call(caller);
}

Status RetryRun(Client& client, const ObjectKey& key, Value caller) {
  if (!client.address().cluster) {
    caller.At("op") = "retryPipeline";
    caller.At("namespace") = key.ns;
    caller.At("name") = key.name;
    BERTH_TRY(client.Call(caller));
    return {};
  }
  const Value run = BERTH_TRY(FetchObject(client, key));
  BERTH_TRY(CheckMayRetry(run));
  Value patch = Value::Map({{"spec", Value::Map({{"retries", RetriesOf(run) + 1}})}});
  patch.At("metadata").At("resourceVersion") = run["metadata"]["resourceVersion"];
  BERTH_TRY(client.address().cluster->api().Call(kube::Patching(kube::PathOf(key), patch)));
  return {};
}

Result<WatchEvent> FetchRun(const Client& client, const ObjectKey& key) {
  auto seen = BERTH_TRY(Watch(client.address(), key, "", Watch::Pods::kInclude).Next(Seconds(30)));
  if (!seen) return Fail("cannot reach {}", key.Title());
  if (seen->object.is_null()) return Fail("there is no {} in namespace {}", key.Title(), key.ns);
  std::erase_if(seen->pods, [&](const Value& step) { return IsOutdated(step, RetriesOf(seen->object)); });
  return std::move(*seen);
}

}  // namespace berth::client
