#include "engine/placement/card_choice.h"

#include <algorithm>
#include <cassert>
#include <tuple>

namespace berth::engine {
namespace {

// Each kind of link outweighs any likely number of the kind below it.
std::int64_t LinkWeight(Link link) {
  if (link == Link::kSystem) return 0;
  const int rank = static_cast<int>(std::min(link, Link::kNvLink));
  return (std::int64_t{1} << (8 * (rank - 1))) * std::max(NvLinkCount(link), 1);
}

struct GradedSet {
  CardChoice choice;
  std::int64_t inside = 0;
  std::int64_t cut = 0;
  int nearness = 0;  // Closeness to the RDMA adapters.

  [[nodiscard]] auto rank() const {
    return std::tuple(std::min(choice.weakest, Link::kNvLink), nearness, choice.weakest, inside, -cut);
  }
};

bool FewEnoughSets(int free, int count) {
  constexpr std::int64_t kMaxSets = 12'870;  // 16 choose 8.
  std::int64_t sets = 1;
  for (int i = 1; i <= std::min(count, free - count) && sets <= kMaxSets; ++i) sets = sets * (free - i + 1) / i;
  return sets <= kMaxSets;
}

class CardSearch {
 public:
  CardSearch(const GpuTopology& gpu_topology, CardSet free, Link least, bool networked)
      : gpu_topology_(gpu_topology), free_(free), least_(least), networked_(networked) {}

  // Tries the card sets in index order, so that the lowest indexes win ties.
  void TryEvery(CardSet chosen, CardSet open, int missing) {
    if (missing == 0) return Offer(chosen);
    for (; CardCount(open) >= missing; open = WithoutFirstCard(open)) {
      TryEvery(chosen | CardBit(FirstCard(open)), WithoutFirstCard(open), missing - 1);
    }
  }

  void GrowFrom(int seed, int count) {
    CardSet chosen = CardBit(seed);
    while (CardCount(chosen) < count) {
      const std::vector<int> rest = CardIndexes(free_ & ~chosen);
      chosen |= CardBit(*std::ranges::max_element(rest, {}, [&](int card) { return Weight(card, chosen); }));
    }
    Offer(chosen);
  }

  [[nodiscard]] std::optional<CardChoice> best() const { return best_ ? std::optional(best_->choice) : std::nullopt; }

 private:
  [[nodiscard]] std::int64_t Weight(int card, CardSet others) const {
    std::int64_t sum = 0;
    for (; others != 0; others = WithoutFirstCard(others))
      sum += LinkWeight(gpu_topology_.Between(card, FirstCard(others)));
    return sum;
  }

  void Offer(CardSet cards) {
    if (!gpu_topology_.Joins(cards, least_)) return;
    GradedSet graded{{cards, CardCount(cards) > 1 ? NvLinks(kMaxNvLinks) : Link::kSystem}};
    for (CardSet left = cards; left != 0; left = WithoutFirstCard(left)) {
      if (networked_) graded.nearness += static_cast<int>(gpu_topology_.ToAdapter(FirstCard(left)));
      for (CardSet others = WithoutFirstCard(left) | (free_ & ~cards); others != 0; others = WithoutFirstCard(others)) {
        const Link link = gpu_topology_.Between(FirstCard(left), FirstCard(others));
        if ((cards & CardBit(FirstCard(others))) != 0) {
          graded.choice.weakest = std::min(graded.choice.weakest, link);
          graded.inside += LinkWeight(link);
        } else {
          graded.choice.severed = std::max(graded.choice.severed, link);
          graded.cut += LinkWeight(link);
        }
      }
    }
    if (!best_ || graded.rank() > best_->rank()) best_ = graded;
  }

  const GpuTopology& gpu_topology_;
  CardSet free_;
  Link least_;
  bool networked_;
  std::optional<GradedSet> best_;
};

}  // namespace

std::optional<CardChoice> CardChooser::Choose(CardSet free, int count, Link least, bool networked) {
  constexpr size_t kMaxRemembered = 10'000;
  assert(count > 0);
  if (CardCount(free) < count) return std::nullopt;
  if (answers_.size() > kMaxRemembered) answers_.Clear();
  std::vector<Answer>& answers = answers_[free];
  for (const Answer& answer : answers) {
    if (answer.count == count && answer.least == least && answer.networked == networked) return answer.choice;
  }
  CardSearch search(gpu_topology_, free, least, networked);
  if (FewEnoughSets(CardCount(free), count)) {
    search.TryEvery(0, free, count);
  } else {
    for (const int seed : CardIndexes(free)) search.GrowFrom(seed, count);
  }
  answers.push_back({count, least, networked, search.best()});
  return answers.back().choice;
}

}  // namespace berth::engine
