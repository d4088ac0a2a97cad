#include "manifest/core/metadata.h"
#include "standalone/pod_edits.h"
#include "standalone/server/access.h"

namespace berth::standalone {
namespace {

// The request's "targets", each of which Select() takes, once the caller is known to be allowed to change them all.
Result<std::vector<Value>> SelectForChange(const Call& call) {
  std::vector<Value> objects;
  std::set<ObjectKey> seen;
  for (const Value& target : call.request["targets"].items()) {
    const Call narrowed{call.store, call.cluster, call.runner, call.now, call.caller, target};
    for (Value& object : BERTH_TRY(Select(narrowed))) {
      BERTH_TRY(CheckMayChange(call.caller, KeyOf(object), &object));
      if (seen.insert(KeyOf(object)).second) objects.push_back(std::move(object));
    }
  }
  return objects;
}

std::vector<Value> PodsUnder(store::Store& store, const Value& owner) {
  std::vector<Value> pods;
  for (Value& owned : store.OwnedBy(UidOf(owner)))
    std::ranges::move(KeyOf(owned).kind == "Pod" ? std::vector{std::move(owned)} : PodsUnder(store, owned),
                      std::back_inserter(pods));
  return pods;
}

Value DescribeTarget(const Value& object) {
  const ObjectKey key = KeyOf(object);
  return Value::Map({{"kind", key.kind}, {"namespace", key.ns}, {"name", key.name}, {"uid", UidOf(object)}});
}

// A node's own labels come from its cards or its SimulatedNode. Those of `label` go on a Node object of its name.
Value LabelHolder(const Call& call, const Value& object) {
  const ObjectKey key = KeyOf(object);
  if (key.kind != "Node") return object;
  return call.store.Get(key).value_or(
      Value::Map({{"apiVersion", "v1"}, {"kind", "Node"}, {"metadata", Value::Map({{"name", key.name}})}}));
}

Result<Value> Relabel(const Call& call, const Value& object) {
  const std::string title = KeyOf(object).Title();
  Value holder = LabelHolder(call, object);
  Strings set_keys = Words(AnnotationOf(holder, kSetLabelsAnnotation));
  Value& labels = holder.At("metadata").At("labels");
  for (const auto& [key, value] : call.request["set"].AsStringMap()) {
    const Value& old = object["metadata"]["labels"][key];
    if (!old.is_null() && old.text() != value && !call.request["overwrite"].IsTrue()) {
      return Fail("{} already has {}={}; add --overwrite to change it", title, key, old.text());
    }
    labels.At(key) = value;
    if (!Contains(set_keys, key)) set_keys.push_back(key);
  }
  for (const std::string& key : call.request["remove"].AsStrings()) {
    if (labels[key].is_null() && !object["metadata"]["labels"][key].is_null()) {
      return Fail("{} has the label {} from its cards or its SimulatedNode; it can be overwritten, but not removed",
                  title, key);
    }
    labels.Erase(key);
    std::erase(set_keys, key);
  }
  set_keys.empty() ? RemoveAnnotation(holder, kSetLabelsAnnotation)
                   : Annotate(holder, kSetLabelsAnnotation, Join(set_keys, " "));
  Findings findings;
  const Field field(holder, findings);
  manifest::CheckMetadata(field["metadata"]);
  if (KeyOf(object).kind == "Pod") manifest::ReadPod(field);
  if (KeyOf(object).kind == "Job") workloads::ReadOwner(field);
  if (findings.has_error()) return Fail("{}: {}", title, findings.first_error());
  return holder;
}

}  // namespace

Result<Value> Delete(const Call& call) {
  std::vector<Value> objects = BERTH_TRY(SelectForChange(call));
  for (const Value& object : objects) {
    const ObjectKey key = KeyOf(object);
    if (key.kind != "Node" || call.store.Get(key)) continue;
    const ObjectKey* source = call.cluster.scheduler().nodes().SourceOf(key.name);
    if (source == nullptr || source->kind == "GpuNode")
      return Fail("{} is this machine, and cannot be deleted", key.Title());
    return Fail("{} comes from {}; delete that, or lower its replicas", key.Title(), source->Title());
  }
  const bool force = call.request["force"].IsTrue();
  Value deleted = Value::List();
  for (const Value& object : objects) {
    deleted.Append(DescribeTarget(object));
    if (KeyOf(object).kind == "Pod") {
      DeletePod(call.store, object, call.now, force);
      continue;
    }
    call.store.Remove(KeyOf(object));
    if (!force && !call.request["interrupt"].IsTrue()) continue;
    for (Value& pod : PodsUnder(call.store, object)) {
      force ? DeletePod(call.store, std::move(pod), call.now, true)
            : DeletePodWithoutFailure(call.store, std::move(pod), call.now, kInterrupted);
    }
  }
  return Value::Map({{"objects", deleted}});
}

Result<Value> Label(const Call& call) {
  std::vector<Value> changed;
  for (const Value& object : BERTH_TRY(SelectForChange(call))) changed.push_back(BERTH_TRY(Relabel(call, object)));
  Value labelled = Value::List();
  for (Value& object : changed) {
    labelled.Append(DescribeTarget(object));
    call.store.Put(std::move(object));
  }
  return Value::Map({{"objects", labelled}});
}

}  // namespace berth::standalone
