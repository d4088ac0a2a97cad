#include "model/xids.h"

#include <algorithm>

#include "model/node.h"

namespace berth::inline model {
namespace {

// With 45, which tells of an application that was ended.
constexpr const char* kRestartApplication =
    "8,11,13,25,31,32,39-41,45,60,68-72,75-77,80,82-86,88,89,94,96-105,126-135,139";
// With 162 to 165, which tell of the circuit that smooths power.
constexpr const char* kIgnore = "14,37,38,43,44,63,66,67,92,93,106-108,121,137,141,152,153,157,160-165";
// Whether those of NVLink 5 are fatal is in a subcode that NVML does not pass on. If so, the driver also asks for a
// reset. 154 says only that it has changed what it asks for; devices/nvidia/card_health.h reads what that is.
constexpr const char* kUndecided = "144-150,154";

bool Lists(const char* list, std::int64_t xid) { return std::ranges::count(*ParseNumberList(list), xid) > 0; }

}  // namespace

XidEffect XidRules::EffectOf(std::int64_t xid) const {
  if (all_fatal || fatal.contains(xid)) return XidEffect::kFault;
  if (all_harmless || harmless.contains(xid) || Lists(kRestartApplication, xid) || Lists(kIgnore, xid))
    return XidEffect::kNone;
  return Lists(kUndecided, xid) ? XidEffect::kWithhold : XidEffect::kFault;
}

}  // namespace berth::inline model
