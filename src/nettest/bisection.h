// Finds the nodes that make a network test fail, in a few rounds of tests that can run in parallel.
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

  // The disjoint sets of nodes to test next. Empty once more tests would reveal nothing.
  std::vector<Strings> NextRound();
  // Records a test's result. Tests that NextRound() did not ask for are accepted too; record the good ones first.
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
