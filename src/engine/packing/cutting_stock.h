// Values the unallocated remainder ("rest") of a shared card, given the GPU fractions that pods ask for.
//
// Fitting the observed GPU fractions onto the fewest cards is a cutting-stock problem. The dual prices of its linear
// relaxation say how much of a card each fraction really uses up: a 0.6 that nothing pairs with costs a whole card. A
// remainder is then worth the highest-priced set of fractions that fits in it.
#pragma once

#include <map>
#include <vector>

namespace berth::engine {

// Takes pod counts keyed by GPU fraction in thousandths, from 1 to 999. Returns the value, in cards, of each remainder
// from 0 to 1000 thousandths.
std::vector<double> PriceRests(const std::map<int, double>& pods_by_share);

}  // namespace berth::engine
