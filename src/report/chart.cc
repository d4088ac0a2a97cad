#include "report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace berth::report {
namespace {

constexpr double kWidth = 560;

// A chart axis that runs from 0 to a round number.
struct Axis {
  Axis(double most, std::string_view name) : title(name) {
    if (name == kTimeAxis) {
      title = "seconds";
      for (const auto& [seconds, unit_name] : {std::pair(60, "minutes"), {3600, "hours"}, {86400, "days"}}) {
        if (most >= 3 * seconds) std::tie(unit, title) = std::pair(seconds, unit_name);
      }
    }
    most = most > 0 ? most / unit : 1;
    step = std::pow(10, std::floor(std::log10(most / 6)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= most / step > 6 ? factor : 1;
    ticks = static_cast<int>(std::ceil(most / step - 1e-9));
  }
  [[nodiscard]] double PartOf(double value) const { return value / unit / (step * ticks); }

  std::string title;
  double unit = 1;
  double step = 1;
  int ticks = 1;
};

struct Frame {
  double left;
  double top;
  double right;
  double bottom;
};

std::string Text(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, EscapeHtml(text));
}

std::string GridLine(double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path class="grid" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", x1, y1, x2, y2);
}

std::string AlongTheBottom(const Axis& axis, const Frame& frame) {
  std::string svg = Text((frame.left + frame.right) / 2, frame.bottom + 34, "middle", axis.title);
  for (int i = 0; i <= axis.ticks; ++i) {
    const double x = std::lerp(frame.left, frame.right, static_cast<double>(i) / axis.ticks);
    svg += GridLine(x, frame.top, x, frame.bottom) +
           Text(x, frame.bottom + 16, "middle", fmt::format("{:g}", i * axis.step));
  }
  return svg;
}

std::string Wrap(const std::string& svg, double height) {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img">{}</svg>)", kWidth, height, svg);
}

std::pair<double, double> Extent(const std::vector<ChartSeries>& series) {
  std::pair<double, double> most;
  for (const ChartSeries& each : series) {
    for (const auto& [x, y] : each.points) most = {std::max(most.first, x), std::max(most.second, y)};
  }
  return most;
}

}  // namespace

std::string EscapeHtml(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

std::string LineChart(const std::vector<ChartSeries>& series, std::string_view x_axis, std::string_view y_axis) {
  constexpr Frame kFrame{52, 26, kWidth - 16, 236};
  const Axis across(Extent(series).first, x_axis);
  const Axis up(Extent(series).second, y_axis);
  std::string svg = AlongTheBottom(across, kFrame) + Text(0, 12, "start", up.title);
  for (int i = 0; i <= up.ticks; ++i) {
    const double y = std::lerp(kFrame.bottom, kFrame.top, static_cast<double>(i) / up.ticks);
    svg += GridLine(kFrame.left, y, kFrame.right, y) +
           Text(kFrame.left - 6, y + 4, "end", fmt::format("{:g}", i * up.step));
  }
  for (size_t i = 0; i < series.size(); ++i) {
    std::string points;
    for (const auto& [x, y] : series[i].points)
      points += fmt::format("{:.1f},{:.1f} ", std::lerp(kFrame.left, kFrame.right, across.PartOf(x)),
                            std::lerp(kFrame.bottom, kFrame.top, up.PartOf(y)));
    svg += fmt::format(R"(<polyline class="s{}" points="{}"><title>{}</title></polyline>)", i % kColours, points,
                       EscapeHtml(series[i].name));
  }
  return Wrap(svg, kFrame.bottom + 42);
}

std::string BarChart(const std::vector<ChartSeries>& series, const Strings& labels, std::string_view axis) {
  constexpr double kGap = 8;
  constexpr size_t kLongestLabel = 16;
  const double bar = series.size() == 1 ? 14 : 8;
  const double row = bar * static_cast<double>(series.size()) + kGap;
  const Frame frame{112, 4, kWidth - 16, 4 + row * static_cast<double>(labels.size())};
  const Axis across(Extent(series).second, axis);
  std::string svg = AlongTheBottom(across, frame);
  for (size_t i = 0; i < labels.size(); ++i) {
    const std::string label =
        labels[i].size() > kLongestLabel ? labels[i].substr(0, kLongestLabel - 2) + ".." : labels[i];
    svg += Text(frame.left - 6, frame.top + row * (static_cast<double>(i) + 0.5) + 4, "end", label);
  }
  for (size_t i = 0; i < series.size(); ++i) {
    for (const auto& [place, value] : series[i].points) {
      svg += fmt::format(
          R"(<rect class="s{}" x="{}" y="{:.1f}" width="{:.1f}" height="{}"><title>{}: {:.3g} {}</title></rect>)",
          i % kColours, frame.left, frame.top + row * place + kGap / 2 + bar * static_cast<double>(i),
          (frame.right - frame.left) * across.PartOf(value), bar - 1, EscapeHtml(series[i].name), value / across.unit,
          EscapeHtml(across.title));
    }
  }
  return Wrap(svg, frame.bottom + 42);
}

}  // namespace berth::report
