// A Field is a place in a user's document, which may be empty. Reading it as the wrong type records a finding and
// gives the default, so a reader goes on and reports every mistake of a file in one run. Null counts as absent.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/findings.h"
#include "document/value.h"
#include "model/quantity.h"
#include "model/selector.h"

namespace berth::inline api {

class Field {
 public:
  // `document` and `findings` must outlive this field and every field derived from it.
  Field(const Value& document, Findings& findings) : Field(document, "the object", document.position(), findings) {}

  // `key` must outlive the returned field and its Items(), which use it as their name().
  Field operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Field> Items() const;
  // Records an error, and gives no items, if there are more.
  [[nodiscard]] std::vector<Field> ItemsUpTo(size_t most) const;
  // A map's members; each has its key as its name().
  [[nodiscard]] std::vector<Field> Members() const;

  // Wraps a document derived from this field, to report errors here. Values copied into it keep their own positions.
  [[nodiscard]] Field Beside(const Value& document) const { return {document, name_, position_, *findings_}; }

  explicit operator bool() const { return !value_->is_null(); }
  [[nodiscard]] const Value& value() const { return *value_; }
  [[nodiscard]] std::string_view name() const { return name_; }
  // Whether the field holds anything but null, "", [] or {}.
  [[nodiscard]] bool filled() const { return !value_->text().empty() || !value_->items().empty(); }

  // Reports keys not in the space-separated list `known`: a likely typo as an error, any other as a warning.
  void Expect(std::string_view known) const;
  [[nodiscard]] Field Required() const;

  [[nodiscard]] std::string Text(std::string_view otherwise = "") const;
  [[nodiscard]] Strings Texts() const;
  [[nodiscard]] Labels TextMap() const;
  // Returns the value, which must be in the space-separated list `choices`. The first choice is the default.
  [[nodiscard]] std::string Choice(std::string_view choices) const;
  [[nodiscard]] bool Flag(bool otherwise = false) const;
  [[nodiscard]] std::optional<std::int64_t> Integer(std::int64_t least, std::int64_t most) const;
  // Parses a quantity into the unit of `resource`. Warns of a fraction of a byte.
  [[nodiscard]] std::int64_t Amount(std::string_view resource) const;
  [[nodiscard]] Resources Amounts() const;

  // Validates like Choice(), for a field whose value berth does not use.
  void CheckChoice(std::string_view choices) const { static_cast<void>(Choice(choices)); }

  void Error(std::string message) const { findings_->Add(Level::kError, position_, std::move(message)); }
  void Warn(std::string message) const { findings_->Add(Level::kWarning, position_, std::move(message)); }
  // If the field is set, warns that berth does not honour it. `instead` says what berth does instead.
  void WarnUnhonoured(std::string_view instead) const;

 private:
  Field(const Value& value, std::string_view name, Position position, Findings& findings)
      : value_(&value), name_(name), position_(position), findings_(&findings) {}

  [[nodiscard]] Field Child(const Value& value, std::string_view name) const;
  [[nodiscard]] bool Holds(bool right_type, std::string_view wanted) const;

  const Value* value_;
  std::string_view name_;
  Position position_;  // Position in the file of this field, or of its nearest ancestor that exists.
  Findings* findings_;
};

inline constexpr std::int64_t kMaxInt32 = 2'147'483'647;

}  // namespace berth::inline api
