// What each LocalQueue and each user has used lately: the GPUs in use, averaged with a weight that halves every
// half-life. A hundred CPUs count as one GPU.
#pragma once

#include <cmath>
#include <map>
#include <string>

#include "model/queue.h"
#include "model/workload.h"

namespace berth::engine {

class PastUse {
 public:
  class Meter {
   public:
    explicit Meter(Duration half_life) : half_life_(half_life) {}

    [[nodiscard]] double At(Time now) const { return std::lerp(rate(), average_, Left(now - as_of_)); }

    // Counts use from `from` on, which may be in the past; a negative amount takes use away.
    void Add(std::int64_t milli_gpus, Time from, Time now) {
      average_ = At(now) + static_cast<double>(milli_gpus) / kMilli * (1 - Left(now - from));
      as_of_ = now;
      milli_gpus_ += milli_gpus;
    }

    // Charges five minutes of use at a start, so that queues take turns even within one instant.
    void NoteStart(std::int64_t milli_gpus, Time now) {
      Add(milli_gpus, now - std::chrono::minutes(5), now);
      Add(-milli_gpus, now, now);
    }

    void Restore(double average, Time as_of) { std::tie(average_, as_of_) = std::pair(average, as_of); }

   private:
    [[nodiscard]] double rate() const { return static_cast<double>(Saturate(milli_gpus_)) / kMilli; }
    [[nodiscard]] double Left(Duration passed) const {
      return passed <= Duration(0) ? 1 : std::exp2(-std::chrono::duration<double>(passed) / half_life_);
    }

    Duration half_life_;
    Time as_of_;
    double average_ = 0;
    Total milli_gpus_ = 0;
  };

  explicit PastUse(Duration half_life) : half_life_(half_life) {}

  // `queue` is the LocalQueue as the workload names it. The meter stays valid as long as this object.
  Meter& Of(const std::string& ns, const std::string& queue) {
    return meters_[ns].try_emplace(LocalQueueName(queue), half_life_).first->second;
  }
  Meter& OfUser(const std::string& user) { return users_.try_emplace(user, half_life_).first->second; }

  // Counts the use of a workload from `from` on, for its LocalQueue and its user.
  void Add(const Workload& of, std::int64_t milli_gpus, Time from, Time now) {
    Of(of.ns, of.queue).Add(milli_gpus, std::max(from, counted_until_), now);
    if (!of.user.empty()) OfUser(of.user).Add(milli_gpus, from, now);
  }
  void NoteStart(const Workload& of, std::int64_t milli_gpus, Time now) {
    Of(of.ns, of.queue).NoteStart(milli_gpus, now);
    if (!of.user.empty()) OfUser(of.user).NoteStart(milli_gpus, now);
  }

  // These two cover the LocalQueues. Restore() requires that nothing has been added.
  [[nodiscard]] std::vector<UseRecord::PastUse> Record(Time now) const {
    constexpr double kNegligible = 1e-4;
    std::vector<UseRecord::PastUse> all;
    for (const auto& [ns, meters] : meters_) {
      for (const auto& [queue, meter] : meters) {
        if (meter.At(now) > kNegligible) all.push_back({ns, queue, meter.At(now)});
      }
    }
    return all;
  }
  void Restore(const UseRecord& record, Time now) {
    if (!record.past_use.empty()) counted_until_ = std::min(record.as_of, now);
    for (const auto& [ns, queue, gpus] : record.past_use) Of(ns, queue).Restore(gpus, counted_until_);
  }

 private:
  Duration half_life_;
  std::map<std::string, std::map<std::string, Meter>> meters_;
  std::map<std::string, Meter> users_;
  Time counted_until_;
};

}  // namespace berth::engine
