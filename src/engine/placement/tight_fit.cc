#include "engine/placement/tight_fit.h"

#include <algorithm>
#include <bit>

namespace berth::engine {
namespace {

// A count of domains for each level, the widest in the highest bits.
using Cost = unsigned __int128;
constexpr Cost kImpossible = Cost{1} << 126;

// The most pods that a part of the network holds at some cost.
struct Offer {
  Cost cost = 0;
  std::int64_t pods = 0;
};
// Sorted so that cost and pods both rise strictly, starting at {0, 0}.
using Offers = std::vector<Offer>;

Cost CostOf(const Offers& offers, std::int64_t pods) {
  const auto enough = std::ranges::lower_bound(offers, pods, {}, &Offer::pods);
  return enough == offers.end() ? kImpossible : enough->cost;
}

// Adds the offer if it holds more pods than the last one. Call in order of rising cost.
void Append(Offers& offers, const Offer& offer) {
  if (!offers.empty() && offer.pods <= offers.back().pods) return;
  if (!offers.empty() && offer.cost == offers.back().cost) offers.pop_back();
  offers.push_back(offer);
}

struct Domain {
  int level = kWholeFleet;
  const Vacancy* first = nullptr;
  std::int64_t room = 0;
  std::int64_t preference = -kSaturated;
  int closeness = 0;
  std::vector<Domain> parts;  // Child domains, best first.

  [[nodiscard]] auto rank() const {
    return std::tuple(-closeness, -preference, room, parts.empty() ? first->free_milli_gpus : 0);
  }
};

class Fitter {
 public:
  Fitter(const Fabric& fabric, const Vacancies& vacancies, const Fit& fit)
      : fabric_(fabric), fit_(fit), pods_(fit.pods), steps_(fabric.depth() + 2, 1), weights_(fabric.depth() + 2) {
    for (const auto& [level, size] : fit.slices) {
      steps_[level + 1] = std::max(steps_[level + 1], size);
      pods_ = (pods_ + size - 1) / size * size;
    }
    const int bits =
        std::min(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(pods_))), 100 / (fabric.depth() + 1));
    for (int level = 0; level <= fabric.depth(); ++level)
      weights_[level + 1] = Cost{1} << (bits * (fabric.depth() - level));
    // With one pod per node, every placement uses the same number of nodes.
    if (std::ranges::all_of(vacancies, [](const Vacancy& each) { return each.pods == 1; })) weights_.back() = 0;
    root_ = Build(vacancies, kWholeFleet);
  }

  Vacancies Find() {
    Choose(root_, {});
    if (best_ == nullptr) return {};
    Fill(*best_, pods_);
    std::ranges::sort(taken_, {}, [&](const Vacancy& each) { return fabric_.PlaceOf(each.node); });
    std::int64_t left = fit_.pods;
    for (Vacancy& each : taken_) left -= each.pods = std::min(each.pods, left);
    return std::move(taken_);
  }

 private:
  [[nodiscard]] std::int64_t InWholeSlices(std::int64_t pods, int level) const {
    return steps_[level + 1] == 1 ? pods : pods - pods % steps_[level + 1];
  }

  [[nodiscard]] Domain Build(std::span<const Vacancy> rest, int level) const {
    Domain domain{level, rest.data()};
    if (level == fabric_.depth()) {
      return {level, rest.data(), InWholeSlices(rest[0].pods, level), rest[0].preference,
              fabric_.Closeness(rest[0].node, fit_.near)};
    }
    while (!rest.empty()) {
      const auto end = std::ranges::partition_point(
          rest, [&](const Vacancy& each) { return fabric_.Share(each.node, rest[0].node, level + 1); });
      const Domain& part = domain.parts.emplace_back(Build({rest.begin(), end}, level + 1));
      domain.room += part.room;
      domain.preference = std::max(domain.preference, part.preference);
      domain.closeness = std::max(domain.closeness, part.closeness);
      rest = {end, rest.end()};
    }
    domain.room = InWholeSlices(domain.room, level);
    std::ranges::sort(domain.parts, {}, [](const Domain& part) { return std::pair(part.rank(), part.first); });
    return domain;
  }

  // Scores each domain that fits the gang although none of its children does. `rooms` are its ancestors' capacities.
  void Choose(const Domain& domain, std::vector<std::int64_t> rooms) {
    if (domain.room < pods_) return;
    rooms.insert(rooms.begin(), domain.room);
    bool is_least = true;
    for (const Domain& part : domain.parts) {
      if (part.room < pods_) continue;
      is_least = false;
      Choose(part, rooms);
    }
    if (!is_least || domain.level < fit_.within || (best_ != nullptr && domain.level < best_->level)) return;
    Merit merit{-domain.level, CostOf(OffersOf(domain), pods_), domain.rank(), std::move(rooms)};
    if (best_ != nullptr && merit >= best_merit_) return;
    best_ = &domain;
    best_merit_ = std::move(merit);
  }

  // Updates `sum` to the offers of two sibling domains used together.
  void Combine(Offers& sum, const Offers& more) {
    constexpr size_t kMaxOffers = 1025;
    base_ = sum;
    for (const Offer& added : std::span(more).subspan(1)) {
      merged_.clear();
      auto old = sum.begin();
      for (const Offer& offer : base_) {
        const Offer both{offer.cost + added.cost, std::min(offer.pods + added.pods, pods_)};
        for (; old != sum.end() && old->cost <= both.cost; ++old) Append(merged_, *old);
        Append(merged_, both);
      }
      for (; old != sum.end(); ++old) Append(merged_, *old);
      sum.swap(merged_);
    }
    while (sum.size() > kMaxOffers) {
      size_t kept = 1;
      for (size_t i = 1 + sum.size() % 2; i < sum.size(); i += 2) sum[kept++] = sum[i];
      sum.resize(kept);
    }
  }

  Offers OffersOf(const Domain& domain) {
    Offers inside{{}};
    const bool costs_the_same = domain.parts.empty() || (domain.level + 1 == fabric_.depth() && weights_.back() == 0);
    if (costs_the_same) {
      Append(inside, {0, std::min(domain.room, pods_)});
    } else {
      for (const Domain& part : domain.parts) Combine(inside, OffersOf(part));
    }
    Offers offers{{}};
    for (const Offer& offer : inside) {
      const std::int64_t pods = InWholeSlices(offer.pods, domain.level);
      if (pods > offers.back().pods) offers.push_back({offer.cost + weights_[domain.level + 1], pods});
    }
    return offers;
  }

  // Divides pods among child domains, last first, skipping each that the earlier ones can replace at no more cost.
  void Fill(const Domain& domain, std::int64_t pods) {
    if (domain.parts.empty()) return taken_.push_back({domain.first->node, pods});
    std::vector<Offers> own;
    std::vector<Offers> before{{{}}};
    for (const Domain& part : domain.parts) {
      own.push_back(OffersOf(part));
      Combine(before.emplace_back(Offers(before.back())), own.back());
    }
    for (size_t i = own.size(); pods > 0 && i-- > 0;) {
      Offer best{CostOf(before[i], pods), 0};
      for (auto offer = own[i].rbegin(); offer->pods > 0; ++offer) {
        const std::int64_t share = std::min(offer->pods, pods);
        const Cost cost = offer->cost + CostOf(before[i], pods - share);
        if (cost < best.cost) best = {cost, share};
      }
      if (best.pods > 0) Fill(domain.parts[i], best.pods);
      pods -= best.pods;
    }
  }

  using Merit = std::tuple<int, Cost, decltype(Domain{}.rank()), std::vector<std::int64_t>>;

  const Fabric& fabric_;
  const Fit& fit_;
  std::int64_t pods_;                // Rounded up to whole slices.
  std::vector<std::int64_t> steps_;  // `steps_` and `weights_` are indexed by level + 1.
  std::vector<Cost> weights_;
  Domain root_;
  const Domain* best_ = nullptr;
  Merit best_merit_;
  Vacancies taken_;
  Offers base_;
  Offers merged_;
};

}  // namespace

Vacancies FitTightly(const Fabric& fabric, const Vacancies& vacancies, const Fit& fit) {
  return vacancies.empty() ? Vacancies{} : Fitter(fabric, vacancies, fit).Find();
}

}  // namespace berth::engine
