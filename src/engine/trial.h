// A Trial changes a fleet and a ledger tentatively. Dropping it undoes every change, so a gang that fails on its last
// pod leaves no trace, and quota is never held without a place.
#pragma once

#include <utility>
#include <vector>

#include "engine/placement/fleet.h"
#include "engine/quota/ledger.h"

namespace berth {

class Trial {
 public:
  Trial(Fleet& fleet, Ledger& ledger) : fleet_(fleet), ledger_(ledger) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { RollBackTo(0); }

  [[nodiscard]] Fleet& fleet() const { return fleet_; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  [[nodiscard]] size_t placed() const { return placed_.size(); }

  void Place(Allocation allocation) {
    fleet_.Take(allocation);
    ledger_.Take(allocation);
    placed_.push_back(std::move(allocation));
  }

  void RollBackTo(size_t placed) {
    for (; placed_.size() > placed; placed_.pop_back()) {
      fleet_.Release(placed_.back());
      ledger_.Release(placed_.back());
    }
  }

  // Keeps the changes, and returns the allocations in the order in which they were placed.
  [[nodiscard]] std::vector<Allocation> Commit() { return std::exchange(placed_, {}); }

 private:
  Fleet& fleet_;
  Ledger& ledger_;
  std::vector<Allocation> placed_;
};

}  // namespace berth
