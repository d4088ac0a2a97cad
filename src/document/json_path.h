// kubectl's JSONPath: `.a.b`, `.a\.b`, `['a']`, `[0]`, `[-1]`, `[1:3]`, `[*]`, `..name` and `[?(@.a=="b")]`.
#pragma once

#include <memory>
#include <vector>

#include "base/result.h"
#include "document/value.h"

namespace berth::inline document {

class JsonPath {
 public:
  // The path may be in braces, and may lack its first dot.
  static Result<JsonPath> Parse(std::string_view text);

  // The results point into `root`.
  [[nodiscard]] std::vector<const Value*> Find(const Value& root) const;
  // The results as text, joined by `separator`. A list or a map is written as JSON.
  [[nodiscard]] std::string Text(const Value& root, std::string_view separator = " ") const;

 private:
  struct Step {
    enum class Type : std::uint8_t { kMember, kSlice, kDescendants, kFilter };
    Type type = Type::kMember;
    std::string text;  // The member's name, or what a filter compares with.
    std::int64_t first = 0;
    std::optional<std::int64_t> end;
    std::string comparison;  // Empty for a filter that asks whether its subject exists.
    std::shared_ptr<const JsonPath> subject;
  };

  static Result<Step> ParseBracket(std::string_view text);
  static void Apply(const Step& step, const Value& value, std::vector<const Value*>& found);

  std::vector<Step> steps_;
};

// Fills in a template such as `{range .items[*]}{.metadata.name}{"\n"}{end}`.
Result<std::string> FillJsonPathTemplate(std::string_view text, const Value& root);

}  // namespace berth::inline document
