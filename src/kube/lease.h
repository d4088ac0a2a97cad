// Leader election by a Lease.
//
// Others take the Lease only after they have seen it unchanged for its whole duration, by their own clocks. The holder
// counts from before it sent its last renewal, and stops a third of the duration earlier, so the two never overlap.
#pragma once

#include <string>

#include "kube/resources.h"

namespace berth::kube {

// Kueue counts as running until this long after it last renewed its Lease, so that a restart is not taken for its
// removal.
inline constexpr const char* kKueueLease = "c1f6bfd2.kueue.x-k8s.io";
inline constexpr Seconds kKueueGrace(120);

// On berth's Lease: who keeps the quota, "berth" or "kueue". It is empty until the leader schedules.
inline constexpr const char* kQuotaKeeperAnnotation = "berth.dev/quota-keeper";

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
  // Takes effect with the next renewal.
  void SetQuotaKeeper(std::string_view keeper) { quota_keeper_ = keeper; }

 private:
  void Step();
  void Consider(const ApiReply& reply);
  void Claim();
  void StepLater(const std::string& error);

  Api api_;
  ObjectKey key_;
  std::string identity_;
  std::string address_;
  std::string quota_keeper_;
  Duration duration_;
  Value seen_;
  Duration seen_at_{};  // When the Lease was last seen to change.
  Duration safe_until_{};
  std::string last_error_;
  int term_ = 0;
  bool resigned_ = false;
};

}  // namespace berth::kube
