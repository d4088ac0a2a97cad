#include "alarms/series.h"

#include <algorithm>
#include <tuple>

namespace berth::alarms {
namespace {

constexpr std::uint16_t kNone = 0xFFFF;

// Accumulates a Digest from values in tenths of a unit.
struct Tally {
  std::uint32_t sum = 0;
  std::uint32_t count = 0;
  std::uint16_t least = kNone;
  std::uint16_t most = 0;
  std::uint16_t first = 0;
  std::uint16_t last = 0;
  Tick first_age = 0;
  Tick last_age = 0;

  void Add(std::uint16_t value, Tick age, std::uint32_t weight) {
    if (value == kNone) return;
    if (count == 0) std::tie(last, last_age) = std::tie(value, age);
    sum += value * weight;
    count += weight;
    least = std::min(least, value);
    most = std::max(most, value);
    first = value;
    first_age = age;
  }

  [[nodiscard]] Digest digest() const {
    const auto units = [](std::uint32_t tenths) { return static_cast<float>(tenths) / 10; };
    if (count == 0) return {};
    return {units(sum),
            static_cast<float>(count),
            units(least),
            units(most),
            units(first),
            units(last),
            static_cast<float>(first_age - last_age)};
  }
};

}  // namespace

void Series::Ring::Push(const Row& row, size_t most) {
  if (rows.size() == rows.capacity()) rows.reserve(std::min(most, 2 * rows.size() + 4));
  if (rows.size() < most) rows.emplace_back();
  rows[next] = row;
  next = (next + 1) % most;
}

// Visits the samples from newest to oldest, until `visit` returns false.
template <class Visit>
void Series::Walk(Metric metric, bool coarse, Visit visit) const {
  const Ring& ring = coarse ? coarse_ : fine_;
  const Tick step = coarse ? kRun : 1;
  Tick age = coarse ? (last_ + 1) % kRun : 0;
  for (size_t left = ring.rows.size(), at = ring.next; left > 0; --left, age += step) {
    at = (at == 0 ? ring.rows.size() : at) - 1;
    if (!visit(ring.rows[at][static_cast<size_t>(metric)], age)) return;
  }
}

void Series::Push(const Row& row) {
  fine_.Push(row, kFine);
  if ((++last_ + 1) % kRun != 0) return;
  Row means{};
  for (size_t metric = 0; metric < means.size(); ++metric) {
    Tally tally;
    Walk(static_cast<Metric>(metric), false, [&](std::uint16_t value, Tick age) {
      tally.Add(value, age, 1);
      return age + 1 < kRun;
    });
    means[metric] = tally.count == 0 ? kNone : (tally.sum + tally.count / 2) / tally.count;
  }
  coarse_.Push(means, kCoarse);
}

void Series::Put(Tick tick, const Sample& sample) {
  if (fine_.rows.empty() || tick - last_ > kRun * kCoarse) {
    fine_ = coarse_ = {};
    first_ = tick;
    heard_.fill(last_ = tick - 1);
  }
  if (tick <= last_) return;
  Row row;
  row.fill(kNone);
  while (last_ + 1 < tick) Push(row);
  for (size_t metric = 0; metric < row.size(); ++metric) {
    if (std::isnan(sample[metric])) continue;
    row[metric] = static_cast<std::uint16_t>(std::lround(std::clamp<double>(10 * sample[metric], 0, kNone - 1)));
    heard_[metric] = tick;
  }
  Push(row);
}

void Series::Summarize(Metric metric, std::span<const Tick> windows, std::span<Digest> digests) const {
  size_t next = 0;
  const auto sweep = [&](Tally tally, bool coarse) {
    Walk(metric, coarse, [&](std::uint16_t value, Tick age) {
      while (next < windows.size() && age >= windows[next]) digests[next++] = tally.digest();
      tally.Add(value, age, coarse ? kRun : 1);
      return next < windows.size();
    });
    while (next < windows.size() && (coarse || windows[next] <= kFine || age() <= kFine))
      digests[next++] = tally.digest();
  };
  sweep({}, false);
  if (next == windows.size()) return;
  Tally newest;  // The samples not yet averaged into a coarse row.
  Walk(metric, false, [&](std::uint16_t value, Tick age) {
    if (age < (last_ + 1) % kRun) newest.Add(value, age, 1);
    return age < kRun;
  });
  sweep(newest, true);
}

std::vector<float> Series::Values(Metric metric, Tick window) const {
  std::vector<float> values;
  Walk(metric, window > kFine, [&](std::uint16_t value, Tick age) {
    if (age < window) values.push_back(value == kNone ? NAN : static_cast<float>(value) / 10);
    return age < window;
  });
  return values;
}

}  // namespace berth::alarms
