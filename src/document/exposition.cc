#include "document/exposition.h"

#include <charconv>
#include <cmath>

#include "document/encoding.h"

namespace berth::inline document {
namespace {

// Parses and removes the labels, such as `a="b",c="d"}`, from the start of the line.
std::optional<StringMap> TakeLabels(std::string_view& line) {
  StringMap labels;
  while (!(line = Trim(line)).starts_with('}')) {
    const size_t equals = line.find("=\"");
    if (equals == std::string_view::npos) return std::nullopt;
    std::string& value = labels[std::string(Trim(line.substr(0, equals)))];
    for (line.remove_prefix(equals + 2); !line.starts_with('"'); line.remove_prefix(1)) {
      if (line.size() < 2) return std::nullopt;
      const bool is_escape = line.front() == '\\';
      line.remove_prefix(is_escape ? 1 : 0);
      value += is_escape && line.front() == 'n' ? '\n' : line.front();
    }
    line.remove_prefix(line.starts_with("\",") ? 2 : 1);
  }
  line.remove_prefix(1);
  return labels;
}

}  // namespace

void Exposition::Add(const Family& family, const MetricLabels& labels, double value, std::string_view suffix) {
  if (std::isnan(value)) return;
  std::string& text = families_[family.name];
  if (text.empty()) text = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family.name, family.help, family.type);
  text.append(family.name).append(suffix);
  char separator = '{';
  for (const auto& [name, label] : labels) {
    if (label.empty()) continue;
    text.append(1, std::exchange(separator, ',')).append(name).append("=\"");
    for (const char c : label)
      text.append(c == '"' || c == '\\' || c == '\n' ? 1 : 0, '\\').append(1, c == '\n' ? 'n' : c);
    text += '"';
  }
  text += fmt::format("{} {}\n", separator == ',' ? "}" : "", value);
}

std::string Exposition::Text() const {
  std::string whole;
  for (const auto& [name, text] : families_) whole += text;
  return MendUtf8(whole);
}

void ReadExposition(std::string_view text,
                    const std::function<void(std::string_view name, StringMap labels, double value)>& visit) {
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::string_view name = line.substr(0, line.find_first_of("{ \t"));
    if (name.empty() || name.starts_with('#')) continue;
    const bool has_labels = line.substr(name.size()).starts_with('{');
    line.remove_prefix(name.size() + (has_labels ? 1 : 0));
    auto labels = has_labels ? TakeLabels(line) : StringMap{};
    line = Trim(line);
    double value = 0;
    if (labels && std::from_chars(line.begin(), line.end(), value).ec == std::errc())
      visit(name, std::move(*labels), value);
  }
}

}  // namespace berth::inline document
