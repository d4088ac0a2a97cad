#include "engine/trial.h"

#include <algorithm>

namespace berth::engine {

bool QuotaView::Counts(const AdmittedWorkload& admitted) const {
  return gone == nullptr || !std::ranges::binary_search(*gone, admitted.serial);
}

Total Trial::Available(AccountId account) const {
  Total least = ledger().Available(account);
  for (size_t i = 1; i < quota_views_.size(); ++i) least = std::min(least, quota_views_[i].ledger->Available(account));
  return least;
}

void Trial::Apply(const Step& step, int direction) {
  Fleet& fleet = placer_.fleet;
  if (const auto* placement = std::get_if<Placement>(&step)) {
    fleet.Book(placement->footprint, direction);
    placer_.affinity_index.Book(placement->footprint, direction, 0);
    for (const QuotaView& book : quota_views_) book.ledger->Book(placement->debits, direction);
  } else if (const auto* eviction = std::get_if<Departure>(&step)) {
    const int sign = eviction->sign * direction;
    eviction->admitted->evicted_in_trial = sign < 0;
    for (const AssignedPod* pod : eviction->admitted->pods) {
      if (pod->leaving != 0) continue;
      fleet.Book(pod->footprint, sign);
      placer_.affinity_index.Book(pod->footprint, sign, 0);
      pod->SpendBudgets(-sign);
      for (const QuotaView& book : quota_views_) {
        if (book.Counts(*eviction->admitted)) book.ledger->Book(pod->debits, sign);
      }
    }
  }
}

void Trial::RollBackTo(Mark mark) {
  for (; steps_.size() > mark; steps_.pop_back()) Apply(steps_.back(), -1);
}

std::int64_t Trial::CountPlaced() const {
  return std::ranges::count_if(steps_, [](const Step& step) { return std::holds_alternative<Placement>(step); });
}

NodeId Trial::FirstNode() const {
  for (const Step& step : steps_) {
    if (const auto* placement = std::get_if<Placement>(&step)) return placement->assignment.node;
  }
  return kNoNode;
}

std::vector<NodeId> Trial::NodesSince(Mark mark) const {
  std::vector<NodeId> nodes;
  for (const Step& step : std::span(steps_).subspan(mark)) {
    if (const auto* placement = std::get_if<Placement>(&step)) nodes.push_back(placement->assignment.node);
  }
  return nodes;
}

Total Trial::Charged(AccountId account) const {
  Total charged = 0;
  for (const Step& step : steps_) {
    const auto* placement = std::get_if<Placement>(&step);
    if (placement == nullptr) continue;
    for (const Debit& debit : placement->debits) charged += debit.account == account ? debit.amount : 0;
  }
  return charged;
}

std::vector<Placement> Trial::Finish(Mark mark) {
  std::vector<Placement> placements;
  for (; steps_.size() > mark; steps_.pop_back()) {
    Apply(steps_.back(), -1);
    if (auto* placement = std::get_if<Placement>(&steps_.back())) placements.push_back(std::move(*placement));
  }
  std::ranges::reverse(placements);
  return placements;
}

}  // namespace berth::engine
