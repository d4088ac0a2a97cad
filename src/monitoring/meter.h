// Accounts for the GPU time that pods hold and use. Held time runs from a pod's own start to its own end, however late
// those are observed, so it does not depend on samples or restarts. Use counts only for time that a reading covers.
#pragma once

#include "monitoring/usage_session.h"

namespace berth::monitoring {

class Meter {
 public:
  explicit Meter(const std::string& path) : store_(path) {}

  // Resumes the session's accounting from what an earlier process stored.
  void Open(UsageSession& session);
  // Accounts for the session up to `until`. Its latest reading applies to at most the last `covered` of that time.
  void Book(UsageSession& session, Time until, Duration covered);
  void Reprice(UsageSession& session, double price);
  void Close(UsageSession& session, Time end, Duration covered);
  // For a run that was disrupted at `end`. Returns the GPU-seconds that it has lost.
  double NoteLoss(const UsageSession& session, Time end);
  // Stages the session's open interval for the next commit.
  void Note(const UsageSession& session);

  history::UsageStore& store() { return store_; }

 private:
  history::UsageStore store_;
};

}  // namespace berth::monitoring
