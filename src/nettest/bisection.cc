#include "nettest/bisection.h"

#include <algorithm>
#include <iterator>

namespace berth::nettest {

std::vector<Strings> Bisection::NextRound() {
  constexpr size_t kMaxBlindRounds = 3;
  const size_t round = rounds_++;
  if (round == 0) return {nodes_};
  Strings open = Undecided();
  std::vector<Strings> pairs;
  if (!good_.empty()) {
    for (auto partner = good_.begin(); partner != good_.end() && pairs.size() < open.size(); ++partner)
      pairs.push_back({*partner, open[pairs.size()]});
    return pairs;
  }
  if (open.size() < 3 || round > kMaxBlindRounds) return {};
  // Round-robin pairing: each round gives every node a new partner. Neighbours come first, as they share a switch.
  if (open.size() % 2 == 1) open.emplace_back();
  Strings circle;
  for (size_t i = 0; i < open.size(); i += 2) circle.push_back(open[i]);
  for (size_t i = open.size(); i > 0; i -= 2) circle.push_back(open[i - 1]);
  std::rotate(circle.begin() + 1, circle.begin() + static_cast<std::ptrdiff_t>(round), circle.end());
  for (size_t i = 0; i < circle.size() / 2; ++i) {
    if (Strings pair{circle[i], circle[circle.size() - 1 - i]}; !Contains(pair, "")) pairs.push_back(std::move(pair));
  }
  return pairs;
}

void Bisection::Record(const Strings& nodes, bool good) {
  if (good) return good_.insert(nodes.begin(), nodes.end());
  const auto is_in_doubt = [&](const std::string& node) { return !good_.contains(node); };
  if (std::ranges::count_if(nodes, is_in_doubt) == 1) blamed_.insert(*std::ranges::find_if(nodes, is_in_doubt));
}

Strings Bisection::Undecided() const {
  Strings open;
  std::ranges::copy_if(nodes_, std::back_inserter(open),
                       [&](const std::string& node) { return !good_.contains(node) && !blamed_.contains(node); });
  return open;
}

}  // namespace berth::nettest
