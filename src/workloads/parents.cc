#include "workloads/parents.h"

#include "workloads/lifecycle.h"

namespace berth::workloads {

bool EndsLineage(const Value& reference) {
  return !reference.is_map() || reference["apiVersion"].text().starts_with("berth.dev/") ||
         Contains({"Notebook", "DaemonSet", "Node"}, reference["kind"].text());
}

void InheritLabels(Value& object, const Value& ancestor) {
  for (const char* key : kInheritedLabels) {
    const Value& label = ancestor["metadata"]["labels"][key];
    if (!label.is_null()) object.At("metadata").At("labels").At(key) = label;
  }
}

std::vector<Value> ChildrenOf(const Field& parent, const FindObject& find) {
  const Value& object = parent.value();
  const ObjectKey key = KeyOf(object);
  std::vector<Value> children = FindIntegration(key.kind)->MakeChildren(parent, find);
  for (Value& child : children) {
    InheritLabels(child, object);
    for (const char* passed : {kArrivalAnnotation, kHoldAnnotation, kHeldAnnotation}) {
      if (!AnnotationOf(object, passed).empty()) Annotate(child, passed, AnnotationOf(object, passed));
    }
    Value& metadata = child.At("metadata");
    metadata.At("namespace") = key.ns;
    if (const Value& created = object["metadata"]["creationTimestamp"]; !created.is_null())
      metadata.At("creationTimestamp") = created;
    metadata.At("ownerReferences") = Value::List({Value::Map({{"kind", key.kind}, {"name", key.name}})});
  }
  return children;
}

Value MakeChild(const Field& parent, std::string_view api_version, std::string_view kind, Value spec) {
  Value child = Value::Map({{"apiVersion", api_version},
                            {"kind", kind},
                            {"metadata", Value::Map({{"name", parent.value()["metadata"]["name"]}})},
                            {"spec", std::move(spec)}});
  child.set_position(parent.value().position());
  return child;
}

void MergeMap(Value& into, std::string_view key, const Value& from) {
  for (size_t i = 0; i < from.keys().size(); ++i) into.At(key).At(from.keys()[i].name) = from.items()[i];
}

}  // namespace berth::workloads
