#include "document/json_path.h"

#include <algorithm>
#include <span>

#include "base/comparison.h"
#include "document/json.h"

namespace berth::inline document {
namespace {

// Orders two scalars: as numbers if both are, and otherwise as text.
std::partial_ordering CompareScalars(const std::string& a, const std::string& b) {
  const auto first = ParseNumber(a);
  const auto second = ParseNumber(b);
  if (first && second) return *first <=> *second;
  return first || second ? second.has_value() <=> first.has_value() : a <=> b;
}

constexpr size_t kMaxPathBytes = 4096;

// The position of the first of `characters` that is outside quotes and brackets, or npos.
size_t FindOutsideQuotes(std::string_view text, std::string_view characters) {
  char quote = 0;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && depth == 0 && characters.find(c) != std::string_view::npos) return i;
    if (c == '\\') {
      ++i;
    } else if (quote != 0) {
      quote = c == quote ? '\0' : quote;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else {
      depth += static_cast<int>(c == '[') - static_cast<int>(c == ']');
    }
  }
  return std::string_view::npos;
}

bool IsQuotedText(std::string_view text) {
  return text.size() >= 2 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front();
}

std::string WithoutEscapes(std::string_view text) {
  if (IsQuotedText(text)) text = text.substr(1, text.size() - 2);
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '\\' && i + 1 < text.size();
    const char c = text[is_escape ? ++i : i];
    plain += is_escape && c == 'n' ? '\n' : is_escape && c == 't' ? '\t' : c;
  }
  return plain;
}

struct TemplatePart {
  std::string text;
  std::optional<JsonPath> path;
  size_t length = 0;  // Of a range: how many parts follow, with its end.
};

Result<std::vector<TemplatePart>> ParseTemplate(std::string_view text) {
  constexpr size_t kDeepestRange = 4;
  std::vector<TemplatePart> parts;
  std::vector<size_t> ranges;
  for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    parts.push_back({std::string(text.substr(0, open))});
    text.remove_prefix(open + 1);
    const size_t close = FindOutsideQuotes(text, "}");
    if (close == std::string_view::npos) return Fail("the JSONPath has a {{ that is not closed");
    const std::string_view inner = Trim(text.substr(0, close));
    text.remove_prefix(close + 1);
    if (IsQuotedText(inner)) {
      parts.push_back({WithoutEscapes(inner)});
    } else if (inner == "end") {
      if (ranges.empty()) return Fail("the JSONPath has an {{end}} without a {{range}}");
      parts.emplace_back();
      parts[ranges.back()].length = parts.size() - 1 - ranges.back();
      ranges.pop_back();
    } else {
      const bool is_range = inner.starts_with("range ");
      if (is_range) ranges.push_back(parts.size());
      if (ranges.size() > kDeepestRange) return Fail("the JSONPath nests over {} ranges", kDeepestRange);
      parts.push_back({"", BERTH_TRY(JsonPath::Parse(inner.substr(is_range ? 6 : 0)))});
    }
  }
  if (!ranges.empty()) return Fail("the JSONPath has a {{range}} without an {{end}}");
  parts.push_back({std::string(text)});
  return parts;
}

void FillParts(std::span<const TemplatePart> parts, const Value& at, std::string& out) {
  for (size_t i = 0; i < parts.size(); i += 1 + parts[i].length) {
    const auto& [text, path, length] = parts[i];
    if (length == 0) out += path ? path->Text(at) : text;
    for (const Value* item : length > 0 ? path->Find(at) : std::vector<const Value*>{})
      FillParts(parts.subspan(i + 1, length), *item, out);
  }
}

}  // namespace

Result<JsonPath::Step> JsonPath::ParseBracket(std::string_view text) {
  if (text == "*") return Step{Step::Type::kSlice};
  if (IsQuotedText(text)) return Step{Step::Type::kMember, WithoutEscapes(text)};
  if (text.starts_with("?(") && text.ends_with(')')) {
    text = text.substr(2, text.size() - 3);
    const size_t start = std::min(FindOutsideQuotes(text, "=!<>"), text.size());
    const size_t end = std::min(text.find_first_not_of("=!<>", start), text.size());
    Step filter{.type = Step::Type::kFilter,
                .text = WithoutEscapes(Trim(text.substr(end))),
                .comparison = std::string(text.substr(start, end - start)),
                .subject = std::make_shared<const JsonPath>(BERTH_TRY(Parse(text.substr(0, start))))};
    if (Contains({"", "==", "!=", "<", "<=", ">", ">="}, filter.comparison)) return filter;
    return Fail("a JSONPath cannot compare by {}; use ==, !=, <, <=, > or >=", Quoted(filter.comparison));
  }
  const Strings ends = Split(text, ':');
  const auto is_bound = [](const std::string& end) { return end.empty() || ParseInt(end).has_value(); };
  if (text.empty() || ends.size() > 2 || !std::ranges::all_of(ends, is_bound))
    return Fail("the JSONPath has [{}]; write [*], [0], [1:3], ['name'] or [?(@.a==\"b\")]", text);
  const std::int64_t first = std::min<std::int64_t>(ParseInt(ends[0]).value_or(0), INT32_MAX);
  const auto next = first == -1 ? std::nullopt : std::optional(first + 1);
  return Step{.type = Step::Type::kSlice, .first = first, .end = ends.size() == 2 ? ParseInt(ends[1]) : next};
}

Result<JsonPath> JsonPath::Parse(std::string_view text) {
  if (text.size() > kMaxPathBytes) return Fail("the JSONPath is over the limit of {} bytes", kMaxPathBytes);
  text = Trim(text);
  if (text.starts_with('{') && text.ends_with('}')) text = Trim(text.substr(1, text.size() - 2));
  if (text.starts_with('$') || text.starts_with('@')) text.remove_prefix(1);
  JsonPath path;
  while (!text.empty()) {
    if (text.starts_with('[')) {
      const size_t close = FindOutsideQuotes(text.substr(1), "]");
      if (close == std::string_view::npos) return Fail("the JSONPath has a [ that is not closed");
      path.steps_.push_back(BERTH_TRY(ParseBracket(Trim(text.substr(1, close)))));
      text.remove_prefix(close + 2);
      continue;
    }
    if (text.starts_with("..")) path.steps_.push_back({Step::Type::kDescendants});
    text.remove_prefix(std::min(text.find_first_not_of('.'), text.size()));
    const std::string_view name = text.substr(0, FindOutsideQuotes(text, ".["));
    if (!name.empty())
      path.steps_.push_back({name == "*" ? Step::Type::kSlice : Step::Type::kMember, WithoutEscapes(name)});
    text.remove_prefix(name.size());
  }
  return path;
}

void JsonPath::Apply(const Step& step, const Value& value, std::vector<const Value*>& found) {
  const std::vector<Value>& items = value.items();
  const auto position = [&](std::int64_t at) {
    return std::clamp<std::int64_t>(at < 0 ? at + std::ssize(items) : at, 0, std::ssize(items));
  };
  const auto passes = [&](const Value* subject) {
    return step.comparison.empty() || Satisfies(CompareScalars(subject->text(), step.text), step.comparison);
  };
  switch (step.type) {
    case Step::Type::kMember:
      if (!value[step.text].is_null()) found.push_back(&value[step.text]);
      break;
    case Step::Type::kSlice:
      for (auto i = position(step.first); i < position(step.end.value_or(INT32_MAX)); ++i) found.push_back(&items[i]);
      break;
    case Step::Type::kDescendants:
      found.push_back(&value);
      for (const Value& item : items) Apply(step, item, found);
      break;
    case Step::Type::kFilter:
      for (const Value& item : items) {
        if (std::ranges::any_of(step.subject->Find(item), passes)) found.push_back(&item);
      }
  }
}

std::vector<const Value*> JsonPath::Find(const Value& root) const {
  std::vector<const Value*> found{&root};
  for (const Step& step : steps_) {
    for (const Value* value : std::exchange(found, {})) Apply(step, *value, found);
  }
  return found;
}

std::string JsonPath::Text(const Value& root, std::string_view separator) const {
  Strings texts;
  for (const Value* value : Find(root))
    texts.push_back(value->is_list() || value->is_map() ? ToJson(*value) : value->text());
  return Join(texts, separator);
}

Result<std::string> FillJsonPathTemplate(std::string_view text, const Value& root) {
  std::string out;
  FillParts(BERTH_TRY(ParseTemplate(text)), root, out);
  return out;
}

}  // namespace berth::inline document
