// Charts as inline SVG, styled by the page's CSS: series N has the class sN, for N under kColours.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

namespace berth::report {

inline constexpr size_t kColours = 6;

std::string EscapeHtml(std::string_view text);

struct ChartSeries {
  std::string name;
  std::vector<std::pair<double, double>> points;  // (x, y) pairs, never negative.
};

// An axis whose title is kTimeAxis takes seconds, and shows them in a unit that suits.
inline constexpr std::string_view kTimeAxis = "time";
std::string LineChart(const std::vector<ChartSeries>& series, std::string_view x_axis, std::string_view y_axis);
// Each point's x is an index into `labels`.
std::string BarChart(const std::vector<ChartSeries>& series, const Strings& labels, std::string_view axis);

}  // namespace berth::report
