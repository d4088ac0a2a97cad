// Books what sessions hold and use. Time held runs from a pod's own start to its own end, whenever those are learned
// of, so it does not depend on samples or restarts. Use is booked only for time that a reading covers.
#pragma once

#include "monitoring/usage_session.h"

namespace berth::monitoring {

class Meter {
 public:
  explicit Meter(const std::string& path) : book_(path) {}

  // Goes on from what an earlier process has booked.
  void Open(UsageSession& session);
  // Its latest reading stands for up to `covered` before `until`.
  void Book(UsageSession& session, Time until, Duration covered);
  void Reprice(UsageSession& session, double price);
  void Close(UsageSession& session, Time end, Duration covered);
  // Readies the open interval for the next commit.
  void Note(const UsageSession& session);

  history::UsageStore& book() { return book_; }

 private:
  history::UsageStore book_;
};

}  // namespace berth::monitoring
