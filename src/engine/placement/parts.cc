#include "engine/placement/parts.h"

#include <algorithm>
#include <bit>

#include "model/gpu_names.h"

namespace berth::engine {
namespace {

// The use of one card's slots or MIG instances, including tentative choices.
class PartUsage {
 public:
  PartUsage(const NodeState& state, int card)
      : parts_(&state.node->cards[card].parts),
        holders_(state.sharing[card].holders),
        failed_(state.node->cards[card].failed_slices) {
    for (size_t part = 0; part < holders_.size(); ++part) taken_ |= holders_[part] > 0 ? (*parts_)[part].slices : 0;
  }

  [[nodiscard]] int holders(int part) const { return holders_[part]; }
  [[nodiscard]] bool idle() const { return taken_ == 0; }

  [[nodiscard]] bool HasRoom(int part) const {
    const CardPart& wanted = (*parts_)[part];
    if ((failed_ & wanted.slices) != 0) return false;
    if (holders_[part] > 0) return holders_[part] < wanted.portion.replicas;
    if ((taken_ & wanted.slices) != 0) return false;
    int alike = 0;
    for (size_t other = 0; other < holders_.size(); ++other)
      alike += holders_[other] > 0 && (*parts_)[other].portion.profile == wanted.portion.profile ? 1 : 0;
    return alike < wanted.most;
  }

  // Counts the MIG placements that are free now, and would be blocked by taking `part`.
  [[nodiscard]] int CountLost(int part) const {
    int lost = 0;
    for (int other = 0; other < std::ssize(holders_) && holders_[part] == 0; ++other)
      lost += ((*parts_)[other].slices & (*parts_)[part].slices) != 0 && HasRoom(other) ? 1 : 0;
    return lost;
  }

  void Take(int part) {
    ++holders_[part];
    taken_ |= (*parts_)[part].slices;
  }

 private:
  const std::vector<CardPart>* parts_;
  std::vector<int> holders_;
  Slices failed_;
  Slices taken_ = 0;
};

bool IsInService(const NodeState& state, int card) { return (state.usable & ~state.changing & CardBit(card)) != 0; }

bool Suits(const Card& card, const CardPart& part, const Demand& demand, const PartAsk& ask) {
  const Portion& portion = part.portion;
  const auto is_its_model = [&](const std::string& model) { return IsGpuModel(model, card.product); };
  if (!demand.rules.gpu_models.empty() && std::ranges::none_of(demand.rules.gpu_models, is_its_model)) return false;
  if (portion.replicas > 1 && demand.isolation > (portion.mps ? Isolation::kMps : Isolation::kPlain)) return false;
  if (!ask.resource.empty()) return portion.resource == ask.resource;
  // Skip MIG profiles with a suffix after "gb": they have the card's only media engines, or lack them.
  return portion.profile.ends_with("gb") && part.memory >= demand.share.memory &&
         ChargeOf(card, part).value >= ToQuotaUnits(kGpu, demand.share.fraction.value);
}

class Chooser {
 public:
  Chooser(const NodeState& state, const Demand& demand, PartTerms terms)
      : state_(state), demand_(demand), terms_(terms) {
    usages_.reserve(state.cards.size());
    for (int card = 0; card < std::ssize(state.cards); ++card) usages_.emplace_back(state, card);
  }

  // Takes up to `ask.count` parts, and returns how many it found.
  std::int64_t Take(const PartAsk& ask) {
    if (ask.count > 1 && TakeSlots(ask)) return ask.count;
    std::int64_t found = 0;
    for (; found < ask.count; ++found) {
      const auto best = FindBest(ask, ask.count - found);
      // An MPS daemon serves one card, and NVIDIA's plugin can refuse a second replica.
      if (!best || (found > 0 && (demand_.link != Link::kSystem || IsSingle(PartAt(*best))))) break;
      Hold(*best, ask);
    }
    return found;
  }

  PartChoice choice;

 private:
  [[nodiscard]] const CardPart& PartAt(PartRef ref) const { return state_.node->cards[ref.card].parts[ref.part]; }
  [[nodiscard]] bool IsSingle(const CardPart& part) const {
    return part.portion.mps || (part.portion.replicas > 1 && state_.node->sharing.only_one);
  }

  [[nodiscard]] bool MayTake(PartRef ref, const PartAsk& ask) const {
    const CardPart& part = PartAt(ref);
    const auto is_this = [&](PartRef other) { return other.card == ref.card && other.part == ref.part; };
    return Suits(state_.node->cards[ref.card], part, demand_, ask) && IsInService(state_, ref.card) &&
           (terms_.cards & CardBit(ref.card)) != 0 && usages_[ref.card].HasRoom(ref.part) &&
           state_.Admits(ref.card, part.portion.mps ? demand_.user : 0) &&
           state_.AdmitsSuspect(ref.card, demand_.suspect) && std::ranges::none_of(choice.parts, is_this);
  }

  // The cost of a part, by falling weight: instance size, current use, using an idle card, and MIG placements lost.
  [[nodiscard]] double CostOf(PartRef ref) const {
    const CardPart& part = PartAt(ref);
    const PartUsage& usage = usages_[ref.card];
    const double use = static_cast<double>(usage.holders(ref.part)) / part.portion.replicas;
    const double size = part.portion.profile.empty() || !demand_.wants_instance() ? 0 : std::popcount(part.slices);
    return 2 * size + (state_.node->sharing.packed ? 1 - use : use) + (usage.idle() ? 1e-4 : 0) +
           1e-6 * usage.CountLost(ref.part);
  }

  [[nodiscard]] std::optional<PartRef> FindBest(const PartAsk& ask, std::int64_t missing) const {
    std::optional<PartRef> best;
    std::pair<double, int> least;
    for (const int card : CardIndexes(state_.parted)) {
      const Card& whole = state_.node->cards[card];
      for (int part = 0; part < std::ssize(whole.parts); ++part) {
        if (!MayTake({card, part}, ask)) continue;
        if (ask.resource.empty() && ChargeOf(whole, whole.parts[part]).value > terms_.budget.value / missing) continue;
        // Of two MIG profiles on the same memory slices, prefer the one with more compute.
        const MigProfile* profile = whole.geometry.Find(whole.parts[part].portion.profile);
        const std::pair rank(CostOf({card, part}), profile != nullptr ? -profile->compute : 0);
        if (best && rank >= least) continue;
        best = {card, part};
        least = rank;
      }
    }
    return best;
  }

  // Slots of several whole cards are chosen by their links, as the cards would be.
  bool TakeSlots(const PartAsk& ask) {
    CardSet open = 0;
    for (const int card : CardIndexes(state_.parted)) {
      if (state_.node->cards[card].mig == MigMode::kOff && MayTake({card, 0}, ask) && !IsSingle(PartAt({card, 0})))
        open |= CardBit(card);
    }
    if (CardCount(open) < ask.count) return false;
    const auto cards = state_.chooser->Choose(open, static_cast<int>(ask.count), demand_.link);
    if (!cards) return false;
    choice.weakest = cards->weakest;
    for (const int card : CardIndexes(cards->cards)) Hold({card, 0}, ask);
    return true;
  }

  void Hold(PartRef ref, const PartAsk& ask) {
    choice.cost += CostOf(ref);
    choice.parts.push_back(ref);
    usages_[ref.card].Take(ref.part);
    if (ask.resource.empty()) terms_.budget.value -= ChargeOf(state_.node->cards[ref.card], PartAt(ref)).value;
  }

  const NodeState& state_;
  const Demand& demand_;
  PartTerms terms_;
  std::vector<PartUsage> usages_;
};

}  // namespace

bool IsOpen(const NodeState& state, PartRef part, std::uint32_t user) {
  return IsInService(state, part.card) && state.Admits(part.card, user) &&
         PartUsage(state, part.card).HasRoom(part.part);
}

std::optional<PartChoice> ChooseParts(const NodeState& state, const Demand& demand, const std::vector<PartAsk>& asks,
                                      PartTerms terms) {
  if (state.parted == 0) return std::nullopt;
  Chooser chooser(state, demand, terms);
  for (const PartAsk& ask : asks) {
    if (chooser.Take(ask) < ask.count) return std::nullopt;
  }
  return std::move(chooser.choice);
}

std::int64_t CountOpenParts(const NodeState& state, const Demand& demand, const std::string& resource) {
  if (state.parted == 0) return 0;
  const Demand unlinked{
      .share = demand.share, .isolation = demand.isolation, .user = demand.user, .suspect = demand.suspect};
  return Chooser(state, unlinked, {}).Take({resource, std::int64_t{kMaxCards} * kMaxSlices});
}

NanoGpu ChargeOf(const Card& card, const CardPart& part) {
  const int slices = part.portion.profile.empty() ? kMaxSlices : card.geometry.slices();
  return {ToQuotaUnits(kGpu, kMilli) * std::popcount(part.slices) / slices};
}

}  // namespace berth::engine
