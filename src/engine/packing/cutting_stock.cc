#include "engine/packing/cutting_stock.h"

#include <algorithm>
#include <numeric>

namespace berth::engine {
namespace {

constexpr int kCard = 1000;
constexpr double kTolerance = 1e-9;

// Rounds sizes up until there are few enough for a dense simplex.
std::map<int, double> Coarsen(std::map<int, double> pods) {
  constexpr size_t kMaxSizes = 40;
  for (const int step : {5, 10, 20, 25}) {
    if (pods.size() <= kMaxSizes) break;
    std::map<int, double> coarse;
    for (const auto& [size, count] : pods) coarse[(size + step - 1) / step * step] += count;
    pods = std::move(coarse);
  }
  return pods;
}

// The revised simplex method with column generation. A column is one way to cut a card, and a knapsack finds the
// best new one. Sizes are in units of their greatest common divisor.
class Relaxation {
 public:
  explicit Relaxation(const std::map<int, double>& pods) : inverse_(pods.size(), std::vector<double>(pods.size())) {
    for (const auto& [size, count] : pods) unit_ = std::gcd(unit_, size);
    for (const auto& [size, count] : pods) {
      const size_t row = sizes_.size();
      const int per_card = kCard / size;
      sizes_.push_back(size / unit_);
      inverse_[row][row] = 1.0 / per_card;
      cards_.push_back(count / per_card);
    }
    costs_.assign(pods.size(), 1);
  }

  std::vector<double> Solve() {
    for (size_t round = 0; round < 20 * sizes_.size() && Improve();) ++round;
    std::vector<double> worth(kCard + 1);
    for (int rest = 0; rest <= kCard; ++rest) worth[rest] = std::min(best_[rest / unit_], 1.0);
    return worth;
  }

 private:
  bool Improve() {
    std::vector<double> prices(sizes_.size());
    for (size_t row = 0; row < sizes_.size(); ++row) {
      for (size_t i = 0; i < sizes_.size(); ++i) prices[i] += costs_[row] * inverse_[row][i];
    }
    std::vector<double> column = FillCard(prices);
    if (const auto lowest = std::ranges::min_element(prices); *lowest < -kTolerance) {
      std::ranges::fill(column, 0);
      column[lowest - prices.begin()] = -1;  // To cut more of a size than is asked for costs nothing.
      return Pivot(column, 0);
    }
    return best_.back() > 1 + 1e-6 && Pivot(column, 1);
  }

  // Solves the knapsack: how many shares of each size fill a card for the highest total price.
  std::vector<double> FillCard(const std::vector<double>& prices) {
    const int room = kCard / unit_;
    best_.assign(room + 1, 0);
    std::vector<int> last(room + 1, -1);
    for (int i = 0; i < std::ssize(sizes_); ++i) {
      for (int rest = sizes_[i]; rest <= room; ++rest) {
        const double worth = best_[rest - sizes_[i]] + prices[i];
        if (worth <= best_[rest] + kTolerance) continue;
        best_[rest] = worth;
        last[rest] = i;
      }
    }
    std::vector<double> column(sizes_.size());
    for (int rest = room; last[rest] >= 0; rest -= sizes_[last[rest]]) ++column[last[rest]];
    return column;
  }

  bool Pivot(const std::vector<double>& column, double cost) {
    std::vector<double> direction;
    int out = -1;
    for (int row = 0; row < std::ssize(sizes_); ++row) {
      const double rate =
          direction.emplace_back(std::inner_product(column.begin(), column.end(), inverse_[row].begin(), 0.0));
      if (rate > kTolerance && (out < 0 || cards_[row] / rate < cards_[out] / direction[out])) out = row;
    }
    if (out < 0) return false;
    for (double& entry : inverse_[out]) entry /= direction[out];
    cards_[out] /= direction[out];
    costs_[out] = cost;
    for (int row = 0; row < std::ssize(sizes_); ++row) {
      if (row == out) continue;
      for (size_t i = 0; i < sizes_.size(); ++i) inverse_[row][i] -= direction[row] * inverse_[out][i];
      cards_[row] -= direction[row] * cards_[out];
    }
    return true;
  }

  int unit_ = 0;
  std::vector<int> sizes_;
  std::vector<std::vector<double>> inverse_;  // Inverse of the basis matrix.
  std::vector<double> cards_;                 // How often each column of the basis is used.
  std::vector<double> costs_;
  std::vector<double> best_;  // The best value of each remainder size, at the latest prices.
};

}  // namespace

std::vector<double> PriceRests(const std::map<int, double>& pods_by_share) {
  if (!pods_by_share.empty()) return Relaxation(Coarsen(pods_by_share)).Solve();
  std::vector<double> worth(kCard + 1);
  for (int rest = 0; rest <= kCard; ++rest) worth[rest] = static_cast<double>(rest) / kCard;
  return worth;
}

}  // namespace berth::engine
