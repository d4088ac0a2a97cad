#include "devices/nvidia/xid_faults.h"

#include "base/log.h"
#include "base/process.h"

namespace berth::devices {

bool XidFaults::Follow(const GpuConfig& config, const Labels& labels) {
  if (config.fault.empty()) rules_ = config.xids;
  const auto label = labels.find(kClearFaultsLabel);
  if (label == labels.end() || label->second == cleared_by_) return false;
  cleared_by_ = label->second;
  xids_.clear();
  return true;
}

XidEffect XidFaults::EffectOf(const std::string& entry) const {
  if (entry.empty()) return XidEffect::kNone;
  return entry == kRemap ? XidEffect::kWithhold : rules_.EffectOf(ParseInt(entry).value_or(0));
}

void XidFaults::Note(int index, const Card& card, std::int64_t xid, Slices slices) {
  const XidEffect effect = rules_.EffectOf(xid);
  const bool is_of_instance = effect == XidEffect::kFault && slices != kAllSlices;
  LogWarning(fmt::format("GPU {} reports XID {}, and {}", index, xid,
                         effect == XidEffect::kNone ? "stays in service"
                         : is_of_instance           ? "one MIG instance is withdrawn"
                                                    : "is withdrawn"));
  if (effect == XidEffect::kNone) return;
  std::string& known = xids_[is_of_instance ? fmt::format("{}/{}", card.uuid, slices) : card.uuid];
  if (EffectOf(known) < effect) known = std::to_string(xid);
}

void XidFaults::Clear(const std::string& uuid) {
  std::erase_if(xids_, [&](const auto& entry) { return Split(entry.first, '/').front() == uuid; });
}

void XidFaults::Mark(Card& card) const {
  card.failed_slices = 0;
  card.instance_fault.clear();
  for (const auto& [key, xid] : xids_) {
    const Strings place = Split(key, '/');
    if (place.front() != card.uuid || EffectOf(xid) == XidEffect::kNone) continue;
    const bool is_of_instance = place.size() > 1 && card.mig != MigMode::kOff;
    const std::string why =
        fmt::format("{}{}; reset it with `berth gpu reset`, or if it is sound give the node's label {} a new value",
                    xid == kRemap ? "a row remap of its memory is pending" : "XID " + xid,
                    place.size() > 1 ? " in a MIG instance" : "", kClearFaultsLabel);
    if (EffectOf(xid) == XidEffect::kWithhold) {
      card.withheld = why;
    } else if (is_of_instance) {
      card.failed_slices |= static_cast<Slices>(ParseInt(place.back()).value_or(0)) & kAllSlices;
      card.instance_fault = why;
    } else {
      card.fault = why;
    }
  }
}

Value XidFaults::Write() const {
  return Value::Map({{"bootID", BootId()}, {"clearedBy", cleared_by_}, {"gpus", Value::Of(xids_)}});
}

void XidFaults::Read(const Value& record) {
  cleared_by_ = record["clearedBy"].text();
  if (record["bootID"].text() == BootId()) xids_ = record["gpus"].AsStringMap();
}

}  // namespace berth::devices
