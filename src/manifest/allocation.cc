#include "manifest/allocation.h"

#include <algorithm>

#include "document/json.h"
#include "manifest/object.h"

namespace berth {
namespace {

constexpr int kVersion = 1;

std::int64_t AsAmount(const Value& number) { return std::max<std::int64_t>(number.AsInt(), 0); }

}  // namespace

void WriteAllocation(Value& pod, const Allocation& allocation) {
  Value record = Value::Map({{"version", kVersion}});
  for (const auto& [resource, amount] : allocation.resources) record.At("resources").At(resource) = amount;
  Strings indexes;
  for (const HeldCard& card : allocation.cards) {
    record.At("gpus").Append(
        Value::Map({{"index", card.index}, {"uuid", card.uuid}, {"shareBytes", card.share.value}}));
    indexes.push_back(std::to_string(card.index));
  }
  if (!allocation.queue.empty()) record.At("queue") = allocation.queue;
  for (const Charge& charge : allocation.charges) {
    record.At("charges").Append(
        Value::Map({{"flavor", charge.flavor}, {"resource", charge.resource}, {"amount", charge.amount}}));
  }
  pod.At("spec").At("nodeName") = allocation.node;
  Annotate(pod, kAllocationAnnotation, ToJson(record));
  if (!indexes.empty()) Annotate(pod, kGpusAnnotation, Join(indexes, ","));
}

bool HasAllocation(const Value& pod) { return !AnnotationOf(pod, kAllocationAnnotation).empty(); }

std::optional<Allocation> ReadAllocation(const Value& pod) {
  if (!HasAllocation(pod)) return std::nullopt;
  const Value record = ParseJson(AnnotationOf(pod, kAllocationAnnotation)).value_or(Value());
  if (record["version"].AsInt() != kVersion) return std::nullopt;
  Allocation allocation{.node = pod["spec"]["nodeName"].text(), .queue = record["queue"].text()};
  for (const Value::Key& key : record["resources"].keys())
    allocation.resources[key.name] = AsAmount(record["resources"][key.name]);
  for (const Value& card : record["gpus"].items()) {
    allocation.cards.push_back(
        {static_cast<int>(card["index"].AsInt()), card["uuid"].text(), {AsAmount(card["shareBytes"])}});
  }
  for (const Value& charge : record["charges"].items()) {
    allocation.charges.push_back({charge["flavor"].text(), charge["resource"].text(), AsAmount(charge["amount"])});
  }
  return allocation;
}

}  // namespace berth
