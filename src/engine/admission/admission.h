// The one decision: flavors, quota, nodes and cards for all pods of a workload together.
#pragma once

#include <vector>

#include "engine/trial.h"

namespace berth {

// Amounts are in quota units.
struct QuotaShortage {
  AccountId account = kNone;
  Total needed = 0;
  Total used = 0;
  Total available = 0;
};

struct SeatShortage {
  const Option* option = nullptr;
  std::int64_t seated = 0;  // How many of the workload's pods had a seat when this one found none.
};

// What stood in the way of each option of the batch that failed. Explanations are written from this.
struct Refusals {
  const Course* course = nullptr;
  std::vector<QuotaShortage> quota;
  std::vector<SeatShortage> seats;
};

// All place pods in `trial`, evicting nobody, and say whether all found a place. If not, the trial holds nothing new.
bool Admit(Trial& trial, const Menu& menu, Refusals* refusals = nullptr);
// With one given option for each course.
bool AdmitAs(Trial& trial, const Menu& menu, const std::vector<const Option*>& options);
enum class Seating : std::uint8_t { kPacked, kFirstFit };
bool AdmitWith(Trial& trial, const Option& option, std::int64_t count, Refusals* refusals = nullptr,
               Seating seating = Seating::kPacked);

}  // namespace berth
