// The runs of pods that have ended, in a database apart from the store. It keeps the last 90 days, and at most
// 250,000 runs. Scheduling never depends on it: a failure to write it is logged, and that is all.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "model/workload.h"
#include "store/database.h"

namespace berth::history {

inline constexpr std::int64_t kHistoryFormat = 1;

struct PastRun {
  enum class Ending : std::uint8_t { kEndedOnItsOwn, kCutShort, kEvicted };

  std::string id;     // See RunIdOf().
  std::string owner;  // The uid of its owner, or its own.
  std::int64_t user = 0;
  Workload of;  // Without pod sets.
  // Of its node rules, only the selector and the keys that it tolerates are kept.
  Demand demand;
  std::int64_t milli_gpus = 0;
  Time started;
  Time ended;
  Ending ending = Ending::kCutShort;
};

class History {
 public:
  // A file that is damaged is moved aside, with a warning. One that a later berth wrote is refused.
  static Result<History> Open(const std::string& path);

  // Requires at least one. A run that is there already stays as it is.
  void Add(const std::vector<PastRun>& runs);

  // The `most` that were added last, the earliest first.
  Status ForEach(std::int64_t most, const std::function<void(PastRun)>& visit);

 private:
  explicit History(store::Database database) : database_(std::move(database)) {}
  Status Write(const std::vector<PastRun>& runs);

  store::Database database_;
  bool failing_ = false;
};

}  // namespace berth::history
