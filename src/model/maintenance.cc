#include "model/maintenance.h"

#include "base/text.h"

namespace berth::inline model {

std::optional<MaintenanceWindow> ParseMaintenanceWindow(std::string_view label) {
  constexpr size_t kLength = 14;
  if (label.size() != 2 * kLength + 1 || label[kLength] != '_') return std::nullopt;
  const auto parse = [](std::string_view text) {
    return ParseTime(fmt::format("{}-{}-{}:{}:00{}", text.substr(0, 4), text.substr(4, 2), text.substr(6, 5),
                                 text.substr(11, 2), text.substr(13)));
  };
  const auto from = parse(label.substr(0, kLength));
  const auto until = parse(label.substr(kLength + 1));
  return from && until > from ? std::optional(MaintenanceWindow{*from, *until}) : std::nullopt;
}

std::string FormatMaintenanceLabel(MaintenanceWindow window) {
  constexpr size_t kToTheMinute = 16;
  std::string label = fmt::format("{}Z_{}Z", FormatTime(window.from).substr(0, kToTheMinute),
                                  FormatTime(window.until).substr(0, kToTheMinute));
  std::erase_if(label, [](char c) { return c == '-' || c == ':'; });
  return label;
}

std::string Describe(MaintenanceWindow window) {
  return fmt::format("maintenance from {} to {}", FormatTime(window.from), FormatTime(window.until));
}

}  // namespace berth::inline model
