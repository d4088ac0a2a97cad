#include "client/cluster/changes.h"

#include "alarms/alarm.h"
#include "checks/checks.h"
#include "client/cluster/snapshot.h"
#include "pipelines/compiled/checks.h"

namespace berth::client {
namespace {

kube::ApiCall Applying(Value object, bool dry_run) {
  const ObjectKey key = KeyOf(object);
  for (const char* own : {"resourceVersion", "uid", "managedFields", "creationTimestamp"})
    object.At("metadata").Erase(own);
  const std::string query = dry_run ? "?fieldManager=berth-apply&dryRun=All" : "?fieldManager=berth-apply";
  if (key.name.empty()) return kube::Writing("POST", kube::PathOf(object) + query, object);
  return kube::Patching(kube::PathOf(object) + query + "&force=true", object, "application/apply-patch+yaml");
}

}  // namespace

Value EntryOf(const Value& object) {
  const ObjectKey key = KeyOf(object);
  return Value::Map({{"kind", key.kind}, {"namespace", key.ns}, {"name", key.name}, {"uid", UidOf(object)}});
}

Result<Value> ApplyToCluster(kube::Api& api, const Value& request) {
  std::vector<Source> sources;
  for (const Value& file : request["files"].items()) sources.push_back({file["name"].text(), file["text"].text()});
  Findings findings;
  const Loaded loaded = checks::Load(sources, request["namespace"].text(), findings);
  checks::CheckManifests(
      loaded.manifests,
      CheckContextOf(TakeSnapshot(api, SnapshotOf::kSettings, request["namespace"].text()).value_or(Loaded{})),
      findings);
  pipelines::CheckAppliedPipelines(loaded, findings);
  alarms::CheckAlarms(loaded, findings);
  std::set<std::string> new_namespaces;
  std::vector<std::string> versions;
  for (const auto& [file, object] : findings.has_error() ? std::vector<Manifest>{} : loaded.manifests) {
    const ObjectKey key = KeyOf(object);
    const auto old = key.name.empty() ? Fail("") : api.Call({.path = kube::PathOf(object)});
    versions.push_back(old ? (*old)["metadata"]["resourceVersion"].text() : "");
    if (key.kind == "Namespace" && !old) new_namespaces.insert(key.name);
    if (new_namespaces.contains(key.ns)) continue;
    findings.SetFile(file);
    if (const auto tried = api.Call(Applying(object, true)); !tried)
      findings.Add(Level::kError, object.position(), tried.error().message);
  }
  Value reply = Value::Map(
      {{"findings", Value::Of(findings.Lines())}, {"stored", !findings.has_error()}, {"objects", Value::List()}});
  if (!loaded.skipped.empty()) reply.At("skipped") = checks::DescribeSkipped(loaded) + "; apply those with kubectl";
  for (size_t i = 0; i < loaded.manifests.size() && !findings.has_error(); ++i) {
    const auto stored = api.Call(Applying(loaded.manifests[i].object, false));
    if (!stored)
      return Fail("{}; {} before it {} stored", stored.error().message, Count(static_cast<std::int64_t>(i), "object"),
                  i == 1 ? "was" : "were");
    Value entry = EntryOf(*stored);
    entry.At("outcome") = versions[i].empty()                                              ? "created"
                          : versions[i] == (*stored)["metadata"]["resourceVersion"].text() ? "unchanged"
                                                                                           : "configured";
    reply.At("objects").Append(std::move(entry));
  }
  return reply;
}

Result<Value> DeleteFromCluster(kube::Api& api, const Value& request, const std::vector<Value>& objects) {
  Value deleted = Value::List();
  for (const Value& object : objects) {
    // With no grace at all, the pod's GPUs would be handed on while it may still be using them.
    kube::ApiCall call =
        kube::Deleting(KeyOf(object), UidOf(object), request["force"].IsTrue() ? std::optional(1) : std::nullopt);
    call.path = kube::PathOf(object);
    const kube::ApiReply reply = api.Exchange(std::move(call));
    if (reply.status != 404) BERTH_TRY(reply.Parsed());
    deleted.Append(EntryOf(object));
  }
  return Value::Map({{"objects", deleted}});
}

Result<Value> LabelInCluster(kube::Api& api, const Value& request, const std::vector<Value>& objects) {
  Value patch;
  Value& labels = patch.At("metadata").At("labels") = request["set"];
  for (const std::string& key : request["remove"].AsStrings()) labels.At(key) = Value();
  for (const Value& object : objects) {
    for (const auto& [key, value] : request["set"].AsStringMap()) {
      const Value& old = object["metadata"]["labels"][key];
      if (!old.is_null() && old.text() != value && !request["overwrite"].IsTrue())
        return Fail("{} already has {}={}; add --overwrite to change it", KeyOf(object).Title(), key, old.text());
    }
  }
  Value labelled = Value::List();
  for (const Value& object : objects)
    labelled.Append(EntryOf(BERTH_TRY(api.Call(kube::Patching(kube::PathOf(object), patch)))));
  return Value::Map({{"objects", labelled}});
}

}  // namespace berth::client
