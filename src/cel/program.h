// The part of the Common Expression Language that device selectors and pipelines' conditions use; docs/dra.md lists it.
// A Program is immutable, so any thread may evaluate it. Its size and the work of one evaluation are bounded.
#pragma once

#include <set>

#include "cel/budget.h"
#include "cel/value.h"

namespace berth::cel {

struct Expression;

class Program {
 public:
  // `variable` is the name of its one input.
  static Result<Program> Compile(std::string_view text, const std::string& variable);

  [[nodiscard]] Result<Value> Evaluate(const Value& input, Budget& budget) const;
  // Nothing if the result depends on an Unknown.
  [[nodiscard]] Result<std::optional<bool>> Test(const Value& input, Budget& budget) const;

  // The keys that lead to each part of the input that it may read: {"a", "b"} for input.a['b'], and none for all of it.
  [[nodiscard]] const std::set<Strings>& paths() const { return paths_; }

 private:
  std::shared_ptr<const Expression> root_;
  std::string variable_;
  std::set<Strings> paths_;
};

}  // namespace berth::cel
