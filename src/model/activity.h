// Whether somebody, or something, is at work in a notebook or in a part of one.
#pragma once

#include <map>
#include <string>

namespace berth::inline model {

struct Activity {
  bool is_busy = false;
  std::string mark;  // It changes with each keystroke, cell or line of output.

  void Add(const Activity& part) {
    is_busy |= part.is_busy;
    mark += part.mark;
  }
};

// What the terminals of a machine are doing, by pod. A pod without any is left out.
using Terminals = std::map<std::string, Activity>;

}  // namespace berth::inline model
