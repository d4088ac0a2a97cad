#include "agent/publisher.h"

#include "base/log.h"
#include "kube/resources.h"
#include "model/feature_discovery.h"

namespace berth::agent {

void Publisher::ObserveNode(const Value* node) {
  node_uid_ = node != nullptr ? UidOf(*node) : "";
  if (node != nullptr) node_labels_ = (*node)["metadata"]["labels"].AsStringMap();
}

void Publisher::ObserveGpuNode(const Value* gpu_node) {
  if (gpu_node == nullptr || UidOf(*gpu_node) != UidOf(gpu_node_)) published_ = {};
  gpu_node_ = gpu_node != nullptr ? *gpu_node : Value();
}

void Publisher::Write(kube::ApiCall call, std::function<void(const Value&)> then) {
  call.timeout = Seconds(10);
  api_.Send(std::move(call), [this, then = std::move(then)](const kube::ApiReply& reply) {
    const auto object = reply.Parsed();
    if (std::exchange(last_error_, reply.error) != reply.error && !reply.ok())
      LogWarning("cannot report: " + reply.error);
    if (object) {
      then(*object);
    } else {
      next_write_ = Uptime() + Seconds(1);
    }
  });
}

void Publisher::Step() {
  if (api_.pending() > 0 || Uptime() < next_write_ || node_uid_.empty() || status_.is_null()) return;
  const ObjectKey key{"GpuNode", "", name_};
  if (gpu_node_.is_null()) {
    const Value owner = Value::Map({{"apiVersion", "v1"}, {"kind", "Node"}, {"name", name_}, {"uid", node_uid_}});
    const Value object =
        Value::Map({{"apiVersion", kube::ResourceOf(key.kind).versions.front()},
                    {"kind", key.kind},
                    {"metadata", Value::Map({{"name", name_}, {"ownerReferences", Value::List({owner})}})}});
    return Write(kube::Writing("POST", kube::PathOf(ObjectKey{key.kind}), object), [this](const Value& made) {
      if (gpu_node_.is_null()) gpu_node_ = made;
    });
  }
  if (!is_up_to_date()) {
    const Value patch = Value::List({Value::Map({{"op", "add"}, {"path", "/status"}, {"value", status_}})});
    Write(kube::Patching(kube::PathOf(key, "status"), patch, "application/json-patch+json"),
          [this, sent = status_](const Value& /*stored*/) { published_ = sent; });
  }
  if (!wanted_labels_ || Uptime() < next_labelling_) return;
  Value changes = Value::Map();
  for (const auto& [label, value] : node_labels_) {
    if ((IsAdvertisedLabel(label) || label == kMigStateLabel) && !wanted_labels_->contains(label))
      changes.At(label) = Value();
  }
  for (const auto& [label, value] : *wanted_labels_) {
    if (label.starts_with("nvidia.com/") && (!node_labels_.contains(label) || node_labels_.at(label) != value))
      changes.At(label) = value;
  }
  if (changes.items().empty()) return;
  // The reply is ignored: the Node watch delivers the new labels.
  Write(kube::Patching(kube::PathOf(ObjectKey{"Node", "", name_}),
                       Value::Map({{"metadata", Value::Map({{"labels", changes}})}})),
        [this](const Value& /*stored*/) { next_labelling_ = Uptime() + Duration(500); });
}

}  // namespace berth::agent
