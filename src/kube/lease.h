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
  // Rises each time that we come to lead.
  [[nodiscard]] int term() const { return term_; }
  [[nodiscard]] std::string holder() const { return seen_["spec"]["holderIdentity"].text(); }
  [[nodiscard]] std::string holder_address() const;

  // Lets another take it at once. Requires that no write is under way. It turns the loop.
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
  Duration seen_at_{};  // When it last changed.
  Duration safe_until_{};
  std::string last_error_;
  int term_ = 0;
  bool resigned_ = false;
};

}  // namespace berth::kube
