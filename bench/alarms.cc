// A round of 100 alarms over 10,000 cards, against one alarm over the same and against a tenth of the cards.
#include <algorithm>
#include <random>

#include "alarms/evaluator.h"

namespace berth {
namespace {

constexpr Seconds kPeriod(10);
constexpr int kQueues = 20;

// With `filtered`, each looks at one queue. Every fifth is grouped, and every tenth has two conditions.
std::vector<alarms::Alarm> MakeAlarms(int count, bool filtered) {
  constexpr std::array kStatistics{"mean", "max", "min"};
  constexpr std::array kIntervals{"5m", "1m", "15m", "30m", "1h"};
  std::vector<alarms::Alarm> alarms;
  for (int i = 0; i < count; ++i) {
    const std::string rest = fmt::format("[{}]{}{}.{}() < {}", kIntervals[i / 4 % 5],
                                         filtered ? fmt::format("{{queue = \"q{}\"}}", i % kQueues) : "",
                                         i % 5 == 4 ? ".groupBy(user)" : "", kStatistics[i % 3], 2 + i % 20);
    const std::string text =
        std::string(alarms::kMetricNames[i % 4]) + rest + (i % 10 == 3 ? " && GpuUtilization" + rest : "");
    alarms.push_back(
        {.name = std::to_string(i), .query = alarms::ParseQuery(text).value(), .pending = std::chrono::minutes(30)});
  }
  return alarms;
}

// The median in milliseconds, with an hour of samples behind each card. One job in ten is idle.
double TimeRounds(int cards, int cards_per_job, std::vector<alarms::Alarm> alarms) {
  constexpr alarms::Tick kRounds = 21;
  std::mt19937 random(1);
  alarms::Subjects subjects;
  for (int card = 0; card < cards; ++card) {
    const int job = card / cards_per_job;
    subjects[fmt::format("default/job/{}", job)].streams[std::to_string(card)].dimensions = {
        {"queue", fmt::format("q{}", job % kQueues)}, {"user", fmt::format("u{}", job % 200)}};
  }
  alarms::AlarmEvaluator board(kPeriod);
  board.SetAlarms(std::move(alarms));
  std::vector<double> times;
  for (alarms::Tick tick = 1; tick <= alarms::Series::kFine + kRounds; ++tick) {
    for (int job = 0; auto& [id, subject] : subjects) {
      const double most = job++ % 10 == 0 ? 1 : 100;
      for (auto& [key, stream] : subject.streams) {
        const double percent = std::uniform_real_distribution(most / 2, most)(random);
        stream.series.Put(tick, {percent, percent, 60 + 3 * percent, 30 + percent / 2, 0, 0});
      }
    }
    if (tick <= alarms::Series::kFine) continue;
    const auto began = std::chrono::steady_clock::now();
    board.Round(subjects, Time(tick * kPeriod), false);
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - began).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace
}  // namespace berth

int main() {
  using berth::MakeAlarms;
  using berth::TimeRounds;
  for (const int cards_per_job : {8, 1}) {
    const double all = TimeRounds(10'000, cards_per_job, MakeAlarms(100, false));
    fmt::print("jobs of {}: {:.0f} ms a round if every alarm watches every card, {:.0f} ms if each watches one queue\n",
               cards_per_job, all, TimeRounds(10'000, cards_per_job, MakeAlarms(100, true)));
    fmt::print("  {:.1f} times one alarm, and {:.1f} times 1,000 cards\n",
               all / TimeRounds(10'000, cards_per_job, MakeAlarms(1, false)),
               all / TimeRounds(1'000, cards_per_job, MakeAlarms(100, false)));
  }
}
