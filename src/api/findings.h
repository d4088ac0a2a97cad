// The mistakes found in users' files.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "document/value.h"

namespace berth::inline api {

enum class Level : std::uint8_t { kError, kWarning };

struct Finding {
  std::string file;
  Position position;
  Level level = Level::kError;
  std::string message;  // What is wrong; how to mend it.
};

// "FILE:LINE:COLUMN: error: message"
std::string Format(const Finding& finding);

class Findings {
 public:
  // The file that later findings are about.
  void SetFile(std::string file) { file_ = std::move(file); }
  // A finding that is there already is not added again.
  void Add(Level level, Position position, std::string message);
  // Adds those of a file of their own; or, with `within`, those of a text that stands there in the current file.
  void Take(const Findings& other, std::optional<Position> within = std::nullopt);

  [[nodiscard]] bool has_error() const { return !first_error_.empty(); }
  [[nodiscard]] const std::string& first_error() const { return first_error_; }
  [[nodiscard]] std::int64_t CountOf(Level level) const {
    return level == Level::kError ? errors_ : std::ssize(findings_) - errors_;
  }
  // With the repeats, so that it tells whether some reading has found an error.
  [[nodiscard]] std::int64_t errors_reported() const { return errors_reported_; }
  // By file, in the order in which the files had their first finding, and then by position.
  [[nodiscard]] std::vector<Finding> Sorted() const;
  // The first hundred as lines, errors before warnings if there are more, and then how many are left out.
  [[nodiscard]] Strings Lines() const;

 private:
  std::string file_;
  std::string first_error_;
  std::int64_t errors_ = 0;
  std::int64_t errors_reported_ = 0;
  std::vector<Finding> findings_;
  std::set<std::string> seen_;
};

}  // namespace berth::inline api
