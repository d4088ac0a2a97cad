// The metric history of one card, or of a pod's share of one. A tick is one sampling period. A series keeps the last
// 360 samples and the last 288 means of 30 samples: an hour and a day at the default period, in 8 KB.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace berth::alarms {

enum class Metric : std::uint8_t { kCompute, kMemoryUsed, kPower, kTemperature, kFault, kReclaimWarning };
inline constexpr std::array<std::string_view, 6> kMetricNames{
    "GpuUtilization", "GpuMemoryUtilization", "GpuPowerDraw", "GpuTemperature", "Fault", "ReclaimWarning"};
using Tick = std::int64_t;

// Summary statistics of the samples in a window.
struct Digest {
  float sum = 0;
  float count = 0;
  float least = NAN;
  float most = NAN;
  float first = NAN;
  float last = NAN;
  float span = 0;  // Ticks from the first sample to the last.
};

class Series {
 public:
  static constexpr Tick kFine = 360;
  static constexpr Tick kRun = 30;
  static constexpr Tick kCoarse = 288;
  using Sample = std::array<double, kMetricNames.size()>;  // One value per metric; stored in tenths, up to 6,553.

  // Appends a sample, unless its tick is not later than the last one.
  void Put(Tick tick, const Sample& sample);
  // Fills one digest per window. `windows` are lengths in ticks back from the last sample, in ascending order.
  void Summarize(Metric metric, std::span<const Tick> windows, std::span<Digest> digests) const;
  // The window's values, newest first, NaN where missing. In a window over kFine, each is the mean of kRun ticks.
  [[nodiscard]] std::vector<float> Values(Metric metric, Tick window) const;
  // Ticks since the metric last had a value, or since the series began.
  [[nodiscard]] Tick SilenceOf(Metric metric) const { return last_ - heard_[static_cast<size_t>(metric)]; }
  [[nodiscard]] Tick age() const { return last_ - first_ + 1; }

 private:
  using Row = std::array<std::uint16_t, kMetricNames.size()>;
  struct Ring {
    std::vector<Row> rows;
    size_t next = 0;
    void Push(const Row& row, size_t most);
  };

  void Push(const Row& row);
  template <class Visit>
  void Walk(Metric metric, bool coarse, Visit visit) const;

  Ring fine_;
  Ring coarse_;
  Tick first_ = 0;
  Tick last_ = -1;
  std::array<Tick, kMetricNames.size()> heard_{};
};

}  // namespace berth::alarms
