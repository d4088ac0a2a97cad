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
  std::string message;  // Says what is wrong, then how to fix it.
};

// "FILE:LINE:COLUMN: error: message"
std::string Format(const Finding& finding);

class Findings {
 public:
  // The file that later findings are about.
  void SetFile(std::string file) { file_ = std::move(file); }
  // A finding that is there already is not added again.
  void Add(Level level, Position position, std::string message);
  // Copies the findings of another file or, with `within`, of text embedded at that position in the current file.
  void Take(const Findings& other, std::optional<Position> within = std::nullopt);

  [[nodiscard]] bool has_error() const { return !first_error_.empty(); }
  [[nodiscard]] const std::string& first_error() const { return first_error_; }
  [[nodiscard]] std::int64_t CountOf(Level level) const {
    return level == Level::kError ? errors_ : std::ssize(findings_) - errors_;
  }
  // Counts errors including duplicates, so a caller can compare before and after a read to see if it failed.
  [[nodiscard]] std::int64_t errors_reported() const { return errors_reported_; }
  // The findings sorted by file (in order of each file's first finding), then by position.
  [[nodiscard]] std::vector<Finding> Sorted() const;
  // Formats up to 100 findings. If there are more, errors come first and a last line counts those left out.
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
