#include "document/json.h"

#include <boost/json/basic_parser_impl.hpp>

#include "document/encoding.h"
#include "document/limits.h"

namespace berth::inline document {
namespace {

namespace json = boost::json;

constexpr size_t kMaxDepth = 2 * kMaxNesting;  // Replies wrap stored objects in a few more levels.
constexpr size_t kMaxDepthInKubernetes = 10'100;

// Builds a Value from the parser's events. The names are the ones that Boost.JSON calls.
// NOLINTBEGIN(readability-identifier-naming, readability-convert-member-functions-to-static)
class Builder {
 public:
  using Text = json::string_view;
  using Code = json::error_code;
  static constexpr size_t max_object_size = -1;
  static constexpr size_t max_array_size = -1;
  static constexpr size_t max_key_size = -1;
  static constexpr size_t max_string_size = -1;

  Builder(std::string_view left_out, size_t most_values) : left_out_(left_out), room_(most_values) {}

  bool on_document_begin(Code& /*error*/) { return Open(Value::List()); }
  bool on_document_end(Code& /*error*/) { return true; }
  bool on_object_begin(Code& /*error*/) { return Open(Value::Map()); }
  bool on_object_end(size_t /*size*/, Code& /*error*/) { return Close(); }
  bool on_array_begin(Code& /*error*/) { return Open(Value::List()); }
  bool on_array_end(size_t /*size*/, Code& /*error*/) { return Close(); }
  bool on_key_part(Text part, size_t /*size*/, Code& /*error*/) { return Keep(part); }
  bool on_key(Text part, size_t /*size*/, Code& /*error*/) {
    if (skipping_ == 0 && room_ > 0) open_.back().Add({Take(part)}, {});
    return true;
  }
  bool on_string_part(Text part, size_t /*size*/, Code& /*error*/) { return Keep(part); }
  bool on_string(Text part, size_t /*size*/, Code& /*error*/) { return Put(Take(part)); }
  bool on_number_part(Text part, Code& /*error*/) { return Keep(part); }
  bool on_int64(std::int64_t /*number*/, Text part, Code& /*error*/) { return Put(Value::Number(Take(part))); }
  bool on_uint64(std::uint64_t /*number*/, Text part, Code& /*error*/) { return Put(Value::Number(Take(part))); }
  bool on_double(double /*number*/, Text part, Code& /*error*/) { return Put(Value::Number(Take(part))); }
  bool on_bool(bool flag, Code& /*error*/) { return Put(flag); }
  bool on_null(Code& /*error*/) { return Put({}); }
  bool on_comment_part(Text /*part*/, Code& /*error*/) { return true; }
  bool on_comment(Text /*part*/, Code& /*error*/) { return true; }

  Value TakeRoot() { return std::move(open_.front().items().front()); }
  [[nodiscard]] bool is_full() const { return room_ == 0; }

 private:
  bool Keep(Text part) {
    if (skipping_ == 0) pending_.append(part.data(), part.size());
    return true;
  }
  std::string Take(Text part) {
    Keep(part);
    return std::exchange(pending_, {});
  }
  bool Open(Value container) {
    const bool is_left_out = room_ > 0 && container.is_list() && !left_out_.empty() && !open_.empty() &&
                             open_.back().is_map() && open_.back().keys().back().name == left_out_;
    if (skipping_ > 0 || room_ == 0 || is_left_out || open_.size() > kMaxDepth) {
      ++skipping_;
    } else {
      open_.push_back(std::move(container));
    }
    return true;
  }
  bool Close() {
    if (skipping_ > 0) {
      --skipping_;
      return true;
    }
    Value done = std::move(open_.back());
    open_.pop_back();
    return Put(std::move(done));
  }
  bool Put(Value value) {
    if (skipping_ > 0 || room_ == 0) return true;
    --room_;
    if (open_.back().is_map()) {
      open_.back().items().back() = std::move(value);
    } else {
      open_.back().Append(std::move(value));
    }
    return true;
  }

  std::string_view left_out_;
  size_t room_;       // How many more values may be stored. At 0, parsing continues but stores nothing.
  int skipping_ = 0;  // The nesting depth inside a value that is being skipped.
  std::string pending_;
  std::vector<Value> open_;
};
// NOLINTEND(readability-identifier-naming, readability-convert-member-functions-to-static)

void WriteString(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else if (c == '\n') {
      out += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ') {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

// `indent` is what starts a line at this depth; it is empty for the compact form.
void Write(const Value& value, const std::string& indent, std::string& out) {
  if (value.type() == Value::Type::kString) return WriteString(value.text(), out);
  if (!value.is_map() && !value.is_list()) {
    out += value.is_null() ? "null" : value.text();
    return;
  }
  const std::string inner = indent.empty() ? "" : indent + "  ";
  out += value.is_map() ? '{' : '[';
  for (size_t i = 0; i < value.items().size(); ++i) {
    out.append(i > 0 ? "," : "").append(inner);
    if (value.is_map()) {
      WriteString(value.keys()[i].name, out);
      out += indent.empty() ? ":" : ": ";
    }
    Write(value.items()[i], inner, out);
  }
  if (!value.items().empty()) out += indent;
  out += value.is_map() ? '}' : ']';
}

}  // namespace

Result<Value> ParseJson(std::string_view text, std::string_view left_out) {
  return ParseLimitedJson(text, text.size(), left_out);
}

Result<Value> ParseLimitedJson(std::string_view text, size_t most_values, std::string_view left_out) {
  json::parse_options options;
  options.max_depth = left_out.empty() ? kMaxDepth : kMaxDepthInKubernetes;
  options.allow_invalid_utf8 = true;
  json::basic_parser<Builder> parser(options, left_out, most_values + 1);
  json::error_code error;
  const size_t used = parser.write_some(false, text.data(), text.size(), error);
  if (error) return Fail("not valid JSON at byte {}: {}", used, error.message());
  if (used < text.size()) return Fail("not valid JSON: more follows at byte {}", used);
  if (parser.handler().is_full()) return Fail("it has over {} values, which is the limit", most_values);
  return parser.handler().TakeRoot();
}

std::string ToJson(const Value& value) {
  std::string out;
  Write(value, "", out);
  return out;
}

std::string ToPrettyJson(const Value& value) {
  std::string out;
  Write(value, "\n", out);
  return MendUtf8(out) + "\n";
}

}  // namespace berth::inline document
