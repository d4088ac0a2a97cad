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
  std::string owner;  // The uid of the pod's owner, or of the pod if it has none.
  std::int64_t user = 0;
  Workload of;  // The pod's workload, without its pod sets.
  // What the pod requested. Of the node rules, only the selector and the toleration keys are stored.
  Demand demand;
  std::int64_t milli_gpus = 0;
  Time started;
  Time ended;
  Ending ending = Ending::kCutShort;
};

class History {
 public:
  // A damaged file is moved aside, with a warning. A file written by a newer berth is refused.
  static Result<History> Open(const std::string& path);

  // `runs` must not be empty. A run that is already stored is left unchanged.
  void Add(const std::vector<PastRun>& runs);

  // Visits the `most` runs that were added last, oldest first.
  Status ForEach(std::int64_t most, const std::function<void(PastRun)>& visit);

 private:
  explicit History(store::Database database) : database_(std::move(database)) {}
  Status Write(const std::vector<PastRun>& runs);

  store::Database database_;
  bool failing_ = false;
};

}  // namespace berth::history
