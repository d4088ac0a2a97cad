#include "document/value.h"

#include <cassert>

namespace berth::inline document {

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value::~Value() = default;
Value::Value(std::string text) : Value(Type::kString, std::move(text)) {}
Value::Value(Type type, std::string text) : type_(type), text_(std::move(text)) {}

// Takes `other` by value, so that a tree can be assigned one of its own subtrees.
Value& Value::operator=(Value other) noexcept {
  type_ = other.type_;
  position_ = other.position_;
  text_.swap(other.text_);
  keys_.swap(other.keys_);
  items_.swap(other.items_);
  return *this;
}

Value Value::List(std::vector<Value> items) {
  Value list(Type::kList, "");
  list.items_ = std::move(items);
  return list;
}

Value Value::Map(std::initializer_list<Member> members) {
  Value map = Map();
  map.keys_.reserve(members.size());
  map.items_.reserve(members.size());
  for (const Member& member : members) map.Add({std::string(member.key)}, std::move(member.value));
  return map;
}

Value Value::Of(const StringMap& map) {
  Value result = Map();
  for (const auto& [key, value] : map) result.Add({key}, value);
  return result;
}

Strings Value::AsStrings() const {
  Strings texts;
  for (const Value& item : items_) texts.push_back(item.text_);
  return texts;
}

StringMap Value::AsStringMap() const {
  StringMap map;
  for (size_t i = 0; i < keys_.size(); ++i) map[keys_[i].name] = items_[i].text_;
  return map;
}

size_t Value::IndexOf(std::string_view key) const {
  size_t index = 0;
  while (index < keys_.size() && keys_[index].name != key) ++index;
  return index;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value kNull;
  const size_t index = IndexOf(key);
  return index < keys_.size() ? items_[index] : kNull;
}

Value& Value::At(std::string_view key) {
  if (!is_map()) *this = Map();
  const size_t index = IndexOf(key);
  if (index == keys_.size()) Add({std::string(key)}, {});
  return items_[index];
}

void Value::Add(Key key, Value value) {
  assert(is_map());
  keys_.push_back(std::move(key));
  items_.push_back(std::move(value));
}

void Value::Erase(std::string_view key) {
  const size_t index = IndexOf(key);
  if (index == keys_.size()) return;
  keys_.erase(keys_.begin() + static_cast<std::ptrdiff_t>(index));
  items_.erase(items_.begin() + static_cast<std::ptrdiff_t>(index));
}

void Value::Append(Value item) {
  if (!is_list()) *this = List();
  items_.push_back(std::move(item));
}

bool Value::operator==(const Value& other) const {
  if (type_ != other.type_ || text_ != other.text_ || items_.size() != other.items_.size()) return false;
  if (!is_map()) return items_ == other.items_;
  for (size_t i = 0; i < keys_.size(); ++i) {
    const size_t twin = other.keys_[i].name == keys_[i].name ? i : other.IndexOf(keys_[i].name);
    if (twin == keys_.size() || items_[i] != other.items_[twin]) return false;
  }
  return true;
}

}  // namespace berth::inline document
