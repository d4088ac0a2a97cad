// What is known of one card's MIG instances. Listing and changing them can take ten seconds on a busy card, so both
// happen on another thread, one at a time.
#pragma once

#include <future>
#include <optional>

#include "base/clock.h"
#include "devices/nvidia/mig_card.h"

namespace berth::devices {

class MigInstances {
 public:
  // Has them listed anew, since they can be changed by hand. The longer that took, the less often it is done.
  void Refresh(const MigCard& card);
  // Starts MigCard::Become(). Requires that it is not busy.
  void Change(const MigCard& card, MigLayout layout);
  // Takes in the work that has ended by the time that Uptime() reaches `until`. Fails if that was a change that failed.
  Status Collect(Duration until);

  // As last listed, without those that a change is removing.
  [[nodiscard]] const std::vector<MigCard::Instance>& list() const { return list_; }
  // Null unless it exists, and CUDA can use it.
  [[nodiscard]] const MigCard::Instance* Find(const std::string& profile, int start) const;
  // Those that CUDA can use; during a change, those that it is to leave.
  [[nodiscard]] MigLayout layout() const;

  [[nodiscard]] bool is_known() const { return is_known_; }
  [[nodiscard]] bool is_busy() const { return work_.valid(); }
  [[nodiscard]] bool is_changing() const { return target_.has_value(); }
  // Whether a listing is likely to end at once.
  [[nodiscard]] bool is_quick() const;

 private:
  struct Outcome {
    Status changed;
    std::vector<MigCard::Instance> list;
    Duration listing_took{};
  };
  static Outcome List(const MigCard& card, Status changed);

  std::vector<MigCard::Instance> list_;
  std::optional<MigLayout> target_;
  bool is_known_ = false;
  Duration listed_at_{};
  Duration listing_took_{};
  std::future<Outcome> work_;
};

}  // namespace berth::devices
