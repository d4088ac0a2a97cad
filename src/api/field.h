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
  // Both must outlive the field and all that are reached from it.
  Field(const Value& document, Findings& findings) : Field(document, "the object", document.position(), findings) {}

  // `key` must outlive the field and its Items(), whose name() it is.
  Field operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Field> Items() const;
  // A map's members; each has its key as its name().
  [[nodiscard]] std::vector<Field> Members() const;

  // A field of a document that was made from this one. Its parts keep their positions.
  [[nodiscard]] Field Beside(const Value& document) const { return {document, name_, position_, *findings_}; }

  explicit operator bool() const { return !value_->is_null(); }
  [[nodiscard]] const Value& value() const { return *value_; }
  [[nodiscard]] std::string_view name() const { return name_; }
  // Whether it holds anything but null, "", [] or {}.
  [[nodiscard]] bool filled() const { return !value_->text().empty() || !value_->items().empty(); }

  // Reports keys outside `known`, which is separated by blanks: a near miss as an error, any other as a warning.
  void Expect(std::string_view known) const;
  [[nodiscard]] Field Required() const;

  [[nodiscard]] std::string Text(std::string_view otherwise = "") const;
  [[nodiscard]] Strings Texts() const;
  [[nodiscard]] Labels TextMap() const;
  // One of `choices`, which is separated by blanks. The first is the default.
  [[nodiscard]] std::string Choice(std::string_view choices) const;
  [[nodiscard]] bool Flag(bool otherwise = false) const;
  [[nodiscard]] std::optional<std::int64_t> Integer(std::int64_t least, std::int64_t most) const;
  // In the unit of `resource`. Warns of a fraction of a byte.
  [[nodiscard]] std::int64_t Amount(std::string_view resource) const;
  [[nodiscard]] Resources Amounts() const;

  // For a field that is only checked, since nothing acts on it.
  void CheckChoice(std::string_view choices) const { static_cast<void>(Choice(choices)); }

  void Error(std::string message) const { findings_->Add(Level::kError, position_, std::move(message)); }
  void Warn(std::string message) const { findings_->Add(Level::kWarning, position_, std::move(message)); }
  // Warns, if the field is filled, that berth does not honour it, and of what it does instead.
  void WarnUnhonoured(std::string_view instead) const;

 private:
  Field(const Value& value, std::string_view name, Position position, Findings& findings)
      : value_(&value), name_(name), position_(position), findings_(&findings) {}

  [[nodiscard]] Field Child(const Value& value, std::string_view name) const;
  [[nodiscard]] bool Holds(bool right_type, std::string_view wanted) const;

  const Value* value_;
  std::string_view name_;
  Position position_;  // Of the nearest thing that exists.
  Findings* findings_;
};

inline constexpr std::int64_t kMaxInt32 = 2'147'483'647;

}  // namespace berth::inline api
