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
  // Starts listing the instances again, since they can be changed by hand. The slower that is, the rarer it is done.
  void Refresh(const MigCard& card);
  // Starts MigCard::Become(). Requires that is_busy() is false.
  void Change(const MigCard& card, MigLayout layout);
  // Collects the background work's result, waiting until Uptime() reaches `until` at most. Fails if a change failed.
  Status Collect(Duration until);

  // The instances as last listed, without those that a change is removing.
  [[nodiscard]] const std::vector<MigCard::Instance>& list() const { return list_; }
  // The instance with this profile and start slice; null unless it exists and CUDA can use it.
  [[nodiscard]] const MigCard::Instance* Find(const std::string& profile, int start) const;
  // The instances that CUDA can use; during a change, those that will exist after it.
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
