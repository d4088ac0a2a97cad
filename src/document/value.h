// A Value is a tree of the JSON data model that remembers where in its file each part stood. Maps keep their order.
//
// Reading never fails: a missing key, or a key of something that is no map, gives null, and null reads as "", 0 and
// false. Input from users is read through api/field.h, which reports such mistakes.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::inline document {

// A line and column in a file, both counted from 1; 0 means that the value came from no file.
struct Position {
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

struct SyntaxError {
  Position position;
  std::string message;
  bool is_malformed = false;  // True for invalid syntax; false for input that is over a limit or ambiguous.
};

template <class T>
using Parsed = tl::expected<T, SyntaxError>;

using StringMap = std::map<std::string, std::string, std::less<>>;

class Value {
 public:
  enum class Type : std::uint8_t { kNull, kBool, kNumber, kString, kList, kMap };
  struct Key {
    std::string name;
    Position position;
  };
  struct Member;

  Value();
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(Value other) noexcept;
  ~Value();

  // NOLINTBEGIN(google-explicit-constructor): so that trees can be written as literals.
  Value(std::string text);
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  template <std::same_as<bool> T>
  Value(T flag) : Value(Type::kBool, flag ? "true" : "false") {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Value(T number) : Value(Type::kNumber, std::to_string(number)) {}
  // NOLINTEND(google-explicit-constructor)

  // Requires that `digits` is a number as JSON spells it.
  static Value Number(std::string digits) { return {Type::kNumber, std::move(digits)}; }
  static Value List(std::vector<Value> items = {});
  static Value Map() { return {Type::kMap, ""}; }
  static Value Map(std::initializer_list<Member> members);
  static Value Of(const StringMap& map);
  template <class T>
  static Value Of(const std::vector<T>& list) {
    return List(std::vector<Value>(list.begin(), list.end()));
  }

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] bool is_null() const { return type_ == Type::kNull; }
  [[nodiscard]] bool is_list() const { return type_ == Type::kList; }
  [[nodiscard]] bool is_map() const { return type_ == Type::kMap; }
  [[nodiscard]] Position position() const { return position_; }
  void set_position(Position position) { position_ = position; }

  // A scalar's text. Numbers keep their digits, so that no quantity passes through a double.
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::int64_t AsInt(std::int64_t otherwise = 0) const { return ParseInt(text_).value_or(otherwise); }
  [[nodiscard]] bool IsTrue() const { return text_ == "true"; }
  [[nodiscard]] Strings AsStrings() const;
  [[nodiscard]] StringMap AsStringMap() const;

  // A list's items, or a map's values in the order of keys().
  [[nodiscard]] const std::vector<Value>& items() const { return items_; }
  std::vector<Value>& items() { return items_; }
  [[nodiscard]] const std::vector<Key>& keys() const { return keys_; }
  const Value& operator[](std::string_view key) const;

  // The member under `key`, added as null if it is missing. A value that is not a map becomes an empty map first.
  Value& At(std::string_view key);
  // Adds a member. This value must be a map that does not have the key yet.
  void Add(Key key, Value value);
  void Erase(std::string_view key);
  // Appends an item. A value that is not a list becomes an empty list first.
  void Append(Value item);

  // Ignores positions and the order of keys.
  bool operator==(const Value& other) const;

 private:
  Value(Type type, std::string text);
  [[nodiscard]] size_t IndexOf(std::string_view key) const;

  Type type_ = Type::kNull;
  Position position_;
  std::string text_;
  std::vector<Key> keys_;
  std::vector<Value> items_;
};

// An argument of Value::Map().
struct Value::Member {
  std::string_view key;
  mutable Value value;  // An initializer list is const, and Map() moves the subtree out of it.
};

}  // namespace berth::inline document
