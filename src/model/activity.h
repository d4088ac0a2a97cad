// Whether a notebook, or a part of one such as a kernel or a terminal, is in use.
#pragma once

#include <map>
#include <string>

namespace berth::inline model {

struct Activity {
  bool is_busy = false;
  std::string mark;  // A fingerprint that changes with each keystroke, cell or line of output.

  void Add(const Activity& part) {
    is_busy |= part.is_busy;
    mark += part.mark;
  }
};

// The activity of a machine's terminals, by pod. Pods without a terminal are left out.
using Terminals = std::map<std::string, Activity>;

}  // namespace berth::inline model
