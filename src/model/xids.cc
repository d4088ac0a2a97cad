#include "model/xids.h"

#include <algorithm>

#include "model/node.h"

namespace berth::inline model {
namespace {

// XIDs for which the catalog says to restart the application, plus 45, which reports a terminated application.
constexpr const char* kRestartApplication =
    "8,11,13,25,31,32,39-41,45,60,68-72,75-77,80,82-86,88,89,94,96-105,126-135,139";
// XIDs that the catalog says to ignore, plus 162 to 165, which concern power smoothing.
constexpr const char* kIgnore = "14,37,38,43,44,63,66,67,92,93,106-108,121,137,141,152,153,157,160-165";
// Whether the NVLink 5 XIDs are fatal is in a subcode that NVML hides. If they are, the driver also asks for a reset.
// XID 154 only says that the driver's recovery action has changed; devices/nvidia/card_health.h reads that action.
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
