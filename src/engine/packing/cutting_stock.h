// What the rest of a card is worth, given the shares that pods ask for.
//
// Cutting the fewest cards into the shares seen is a cutting-stock problem. The dual prices of its linear relaxation
// say how much of a card each share really uses up: a 0.6 that nothing pairs with costs a whole card. A rest is then
// worth the dearest set of shares that fits in it.
#pragma once

#include <map>
#include <vector>

namespace berth::engine {

// Takes the number of pods by their share in thousandths, from 1 to 999. Returns the worth, in cards, of each rest
// from 0 to 1000 thousandths.
std::vector<double> PriceRests(const std::map<int, double>& pods_by_share);

}  // namespace berth::engine
