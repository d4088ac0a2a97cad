#include "api/allocation.h"

#include <algorithm>

#include "api/object.h"
#include "document/json.h"

namespace berth::inline api {
namespace {

constexpr int kVersion = 1;

std::int64_t AsAmount(const Value& number) { return std::max<std::int64_t>(number.AsInt(), 0); }

Value WriteHeldClaim(const HeldClaim& claim) {
  Value record = Value::Map({{"name", claim.name}, {"devices", Value::List()}});
  if (claim.is_extended) record.At("extended") = true;
  for (const HeldDevice& held : claim.devices) {
    Value entry = Value::Map(
        {{"request", held.request}, {"driver", held.id.driver}, {"pool", held.id.pool}, {"device", held.id.name}});
    if (held.admin_access) entry.At("adminAccess") = true;
    for (const auto& [name, amount] : held.consumed) entry.At("consumedMilli").At(name) = amount;
    if (held.nano_gpus > 0) entry.At("gpu") = Value::Map({{"uuid", held.gpu_uuid}, {"nano", held.nano_gpus}});
    if (!held.resource.empty()) entry.At("charge") = Value::Map({{"resource", held.resource}, {"amount", held.charge}});
    record.At("devices").Append(std::move(entry));
  }
  return record;
}

HeldClaim ReadHeldClaim(const Value& record) {
  HeldClaim claim{record["name"].text(), record["extended"].IsTrue()};
  for (const Value& entry : record["devices"].items()) {
    HeldDevice held{.request = entry["request"].text(),
                    .id = {entry["driver"].text(), entry["pool"].text(), entry["device"].text()},
                    .admin_access = entry["adminAccess"].IsTrue(),
                    .nano_gpus = std::min(AsAmount(entry["gpu"]["nano"]), kNanoPerGpu),
                    .gpu_uuid = entry["gpu"]["uuid"].text(),
                    .resource = entry["charge"]["resource"].text(),
                    .charge = AsAmount(entry["charge"]["amount"])};
    for (const Value::Key& key : entry["consumedMilli"].keys())
      held.consumed[key.name] = AsAmount(entry["consumedMilli"][key.name]);
    claim.devices.push_back(std::move(held));
  }
  return claim;
}

}  // namespace

Value WriteHeldCards(const std::vector<HeldCard>& cards) {
  Value list = Value::List();
  for (const auto& [index, uuid, share, portion, user, suspect] : cards) {
    Value entry = Value::Map({{"index", index}, {"uuid", uuid}, {"shareBytes", share.value}});
    if (!portion.resource.empty()) entry.At("resource") = portion.resource;
    if (!portion.profile.empty())
      entry.At("mig") = Value::Map({{"profile", portion.profile}, {"start", portion.start}});
    if (portion.replicas > 1) entry.At("replicas") = portion.replicas;
    if (portion.mps) entry.At("mpsUser") = user;
    if (suspect != 0) entry.At("suspect") = suspect;
    list.Append(std::move(entry));
  }
  return list;
}

std::vector<HeldCard> ReadHeldCards(const Value& list) {
  std::vector<HeldCard> cards;
  for (const Value& card : list.items()) {
    const Portion portion{card["resource"].text(), card["mig"]["profile"].text(),
                          static_cast<int>(std::clamp<std::int64_t>(card["mig"]["start"].AsInt(), 0, kMaxSlices - 1)),
                          static_cast<int>(std::clamp<std::int64_t>(card["replicas"].AsInt(1), 1, kMaxSlotsPerCard)),
                          !card["mpsUser"].is_null()};
    cards.push_back({static_cast<int>(card["index"].AsInt()),
                     card["uuid"].text(),
                     {AsAmount(card["shareBytes"])},
                     portion,
                     static_cast<std::uint32_t>(card["mpsUser"].AsInt()),
                     static_cast<std::uint32_t>(card["suspect"].AsInt())});
  }
  return cards;
}

void WriteAllocation(Value& pod, const Allocation& allocation) {
  Value record = Value::Map({{"version", kVersion}});
  for (const auto& [resource, amount] : allocation.resources) record.At("resources").At(resource) = amount;
  if (!allocation.cards.empty()) record.At("gpus") = WriteHeldCards(allocation.cards);
  for (const HeldClaim& claim : allocation.claims) record.At("claims").Append(WriteHeldClaim(claim));
  if (!allocation.queue.empty()) record.At("queue") = allocation.queue;
  if (allocation.over_budget) record.At("overBudget") = true;
  if (allocation.time_limit > Duration(0))
    record.At("timeLimitSeconds") = std::chrono::ceil<Seconds>(allocation.time_limit).count();
  for (const Charge& charge : allocation.charges) {
    record.At("charges").Append(
        Value::Map({{"flavor", charge.flavor}, {"resource", charge.resource}, {"amount", charge.amount}}));
  }
  pod.At("spec").At("nodeName") = allocation.node;
  Annotate(pod, kAllocationAnnotation, ToJson(record));
  if (!allocation.cards.empty())
    Annotate(pod, kGpusAnnotation, Join(Value::Of(allocation.CardIndexes()).AsStrings(), ","));
}

bool HasAllocation(const Value& pod) { return !AnnotationOf(pod, kAllocationAnnotation).empty(); }

std::optional<Allocation> ReadAllocation(const Value& pod) {
  if (!HasAllocation(pod)) return std::nullopt;
  const Value record = ParseJson(AnnotationOf(pod, kAllocationAnnotation)).value_or(Value());
  if (record["version"].AsInt() != kVersion) return std::nullopt;
  Allocation allocation{.node = pod["spec"]["nodeName"].text(), .queue = record["queue"].text()};
  for (const Value::Key& key : record["resources"].keys())
    allocation.resources[key.name] = AsAmount(record["resources"][key.name]);
  allocation.cards = ReadHeldCards(record["gpus"]);
  for (const Value& claim : record["claims"].items()) allocation.claims.push_back(ReadHeldClaim(claim));
  allocation.over_budget = record["overBudget"].IsTrue();
  allocation.time_limit = Seconds(std::clamp<std::int64_t>(record["timeLimitSeconds"].AsInt(), 0, INT32_MAX));
  for (const Value& charge : record["charges"].items()) {
    allocation.charges.push_back({charge["flavor"].text(), charge["resource"].text(), AsAmount(charge["amount"])});
  }
  return allocation;
}

}  // namespace berth::inline api
