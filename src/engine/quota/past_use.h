// What each LocalQueue has used lately: its GPUs in use, averaged with a weight that halves every half-life. A hundred
// CPUs count as one GPU.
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

 private:
  Duration half_life_;
  std::map<std::string, std::map<std::string, Meter>> meters_;
};

}  // namespace berth::engine
