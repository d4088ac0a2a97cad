// Prints objects in the forms that `berth get` has.

#pragma once

#include <map>
#include <vector>

#include "base/clock.h"
#include "cli/command.h"
#include "document/value.h"

namespace berth::cli {

// Applies --sort-by. Objects that lack the field come last.
Status SortObjects(const Arguments& arguments, std::vector<Value>& objects);

// `is_one` says that the command named one object, which is then not printed as a list.
Result<std::string> FormatObjects(const Arguments& arguments, std::vector<Value> objects, bool is_one, Time now);

// For --watch: prints the objects that are new, or have changed in what is shown of them.
class ChangePrinter {
 public:
  explicit ChangePrinter(const Arguments& arguments) : arguments_(arguments) {}

  Status Show(const std::vector<Value>& objects);

 private:
  struct Shown {
    std::string title;
    std::string text;
  };

  const Arguments& arguments_;
  std::map<std::string, Shown> shown_;  // By uid.
  std::string last_kind_;
};

}  // namespace berth::cli
