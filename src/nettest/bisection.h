// Narrows a bad test down to its nodes, in few rounds of tests that can run at once.
//
// All nodes are tested together; if that is bad, in pairs; and then each node of a bad pair with one of a good pair. So
// three rounds are enough while half of the pairs are good. A node is blamed only when it is bad beside a good one.
#pragma once

#include <set>

#include "base/text.h"

namespace berth::nettest {

class Bisection {
 public:
  explicit Bisection(Strings nodes) : nodes_(std::move(nodes)) {}

  // Sets of nodes that do not overlap. None once there is no more to learn.
  std::vector<Strings> NextRound();
  // Also takes tests that it did not ask for, the good ones first.
  void Record(const Strings& nodes, bool good);

  [[nodiscard]] const Strings& nodes() const { return nodes_; }
  [[nodiscard]] const std::set<std::string>& good() const { return good_; }
  [[nodiscard]] const std::set<std::string>& blamed() const { return blamed_; }
  [[nodiscard]] Strings Undecided() const;

 private:
  Strings nodes_;
  std::set<std::string> good_;
  std::set<std::string> blamed_;
  size_t rounds_ = 0;
};

}  // namespace berth::nettest
