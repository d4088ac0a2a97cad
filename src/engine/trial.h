// A Trial changes a fleet and some ledgers tentatively. Dropping it undoes every change, so a gang that fails on its
// last pod leaves no trace, and nobody is evicted for a job that then does not fit.
#pragma once

#include <variant>
#include <vector>

#include "engine/admission/flavor_candidates.h"
#include "engine/admitted_workloads.h"

namespace berth::engine {

struct Placement {
  const FlavorAssignment* flavors = nullptr;
  NodeAssignment assignment;
  Footprint footprint;
  Debits debits;
};

// A quota ledger that a workload must fit in to be admitted.
struct QuotaView {
  Ledger* ledger = nullptr;
  const std::vector<std::int64_t>* gone =
      nullptr;  // Sorted serials of the workloads that the ledger does not count, if any.

  [[nodiscard]] bool Counts(const AdmittedWorkload& admitted) const;
};
using QuotaViews = std::vector<QuotaView>;

class Trial {
 public:
  using Mark = size_t;

  // Borrowing and fair shares are judged by the first of `quota_views`, which must outlive the trial.
  Trial(Placer& placer, const QuotaViews& quota_views) : placer_(placer), quota_views_(quota_views) {}
  Trial(Placer& placer, QuotaViews&& quota_views) = delete;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { RollBackTo(0); }

  [[nodiscard]] Placer& placer() const { return placer_; }
  [[nodiscard]] Ledger& ledger() const { return *quota_views_.front().ledger; }
  // The least quota available in any of the quota views.
  [[nodiscard]] Total Available(AccountId account) const;

  void Place(Placement placement) { Do(std::move(placement)); }
  // Evict() tentatively removes the workload's non-terminating pods, and Restore() puts them back.
  void Evict(const AdmittedWorkload& admitted) { Do(Departure{&admitted, -1}); }
  void Restore(const AdmittedWorkload& admitted) { Do(Departure{&admitted, 1}); }

  [[nodiscard]] Mark mark() const { return steps_.size(); }
  void RollBackTo(Mark mark);
  [[nodiscard]] std::int64_t CountPlaced() const;
  // The node of the first pod placed, or kNoNode.
  [[nodiscard]] NodeId FirstNode() const;
  [[nodiscard]] std::vector<NodeId> NodesSince(Mark mark) const;
  // What the pods placed so far take of the account.
  [[nodiscard]] Total Charged(AccountId account) const;
  // Undoes everything since `mark`, and returns what was placed, in order.
  [[nodiscard]] std::vector<Placement> Finish(Mark mark = 0);

 private:
  struct Departure {
    const AdmittedWorkload* admitted;
    int sign;
  };
  using Step = std::variant<Placement, Departure>;

  void Do(Step step) { Apply(steps_.emplace_back(std::move(step)), 1); }
  void Apply(const Step& step, int direction);

  Placer& placer_;
  const QuotaViews& quota_views_;
  std::vector<Step> steps_;
};

}  // namespace berth::engine
