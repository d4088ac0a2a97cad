// The one decision: flavors, quota, nodes and cards for all pods of a workload together.
#pragma once

#include <string>
#include <vector>

#include "engine/trial.h"
#include "model/queue.h"

namespace berth {

// Pods of one demand. As in Kueue, they all get the same flavors.
struct Batch {
  Demand demand;
  std::int64_t count = 0;
  auto operator<=>(const Batch&) const = default;
};

// Amounts are in quota units.
struct QuotaShortage {
  std::string flavor;  // Empty where the queue does not cover the resource.
  std::string resource;
  std::int64_t needed = 0;
  std::int64_t nominal = 0;
  std::int64_t used = 0;
};

struct SeatShortage {
  Strings flavors;
  Batch batch;              // With the flavors' labels and tolerations in its rules.
  std::int64_t seated = 0;  // How many of the workload's pods had a seat when this one found none.
};

// What stood in the way of each choice that was tried. Explanations are written from this.
struct Refusals {
  std::vector<QuotaShortage> quota;
  std::vector<SeatShortage> seats;
  Strings taints;  // Flavors whose nodeTaints the pods do not tolerate, as sentences.
};

// Places the batches in `trial`, in order, and says whether all found a place. If not, the trial holds nothing new.
// A null `queue` means no quota. `refusals` may be null.
bool Admit(Trial& trial, const Policy& policy, const ClusterQueue* queue, const std::vector<Batch>& batches,
           Refusals* refusals);

// Whether pods of this demand use any resource of the group.
bool Uses(const Demand& demand, const ResourceGroup& group);
// Adds what one such pod is charged for the group's resources in `flavor`.
void AddCharges(const Demand& demand, NanoGpu gpus, const ResourceGroup& group, const std::string& flavor,
                std::vector<Charge>& charges);

}  // namespace berth
