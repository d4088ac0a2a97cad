// Leader election by a Lease.
//
// Others take the Lease only after they have seen it unchanged for its whole duration, by their own clocks. The holder
// counts from before it sent its last renewal, and stops a third of the duration earlier, so the two never overlap.
#pragma once

#include <string>

#include "kube/resources.h"

namespace berth::kube {

class Lease {
 public:
  // `address` is where the others can reach us while we lead.
  Lease(Session& session, ObjectKey key, std::string identity, std::string address, Duration duration);

  // How much longer a write is safe. Not over zero unless we lead.
  [[nodiscard]] Duration time_left() const { return safe_until_ - Uptime(); }
  [[nodiscard]] bool held() const { return time_left() > Duration(0); }
  // Incremented each time this process becomes the leader.
  [[nodiscard]] int term() const { return term_; }
  [[nodiscard]] std::string holder() const { return seen_["spec"]["holderIdentity"].text(); }
  [[nodiscard]] std::string holder_address() const;

  // Releases the Lease, so that another replica can take it at once. No write may be in flight. Runs the event loop.
  void Resign();

 private:
  void Step();
  void Consider(const ApiReply& reply);
  void Claim();
  void StepLater(const std::string& error);

  Api api_;
  ObjectKey key_;
  std::string identity_;
  std::string address_;
  Duration duration_;
  Value seen_;
  Duration seen_at_{};  // When the Lease was last seen to change.
  Duration safe_until_{};
  std::string last_error_;
  int term_ = 0;
  bool resigned_ = false;
};

}  // namespace berth::kube
