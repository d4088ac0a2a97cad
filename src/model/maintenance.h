// A time in which a node takes no work, announced ahead by a label.
#pragma once

#include <optional>

#include "base/clock.h"

namespace berth::inline model {

// Its value is the start and the end in UTC, as "20270131T0800Z_20270131T1200Z".
inline constexpr const char* kMaintenanceLabel = "berth.dev/maintenance";

struct MaintenanceWindow {
  Time from = kFarFuture;
  Time until = kFarFuture;

  bool operator==(const MaintenanceWindow&) const = default;
};

std::optional<MaintenanceWindow> ParseMaintenanceWindow(std::string_view label);
std::string FormatMaintenanceLabel(MaintenanceWindow window);
// "maintenance from ... to ..."
std::string Describe(MaintenanceWindow window);

}  // namespace berth::inline model
