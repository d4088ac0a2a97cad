#include "report/hcl.h"

#include <algorithm>

namespace berth::report {
namespace {

size_t WidthOf(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string HclText(std::string_view text) {
  std::string quoted = "\"";
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool opens_template = (c == '$' || c == '%') && text.substr(i + 1).starts_with('{');
    // HCL escapes ${ and %{ by doubling the sign, but that does not work after another $ or %.
    if (opens_template && (i == 0 || text[i - 1] != c)) {
      quoted.append(2, c);
    } else if (c == '"' || c == '\\' || c == '\n') {
      quoted.append(1, '\\').append(1, c == '\n' ? 'n' : c);
    } else {
      quoted += opens_template || static_cast<unsigned char>(c) < ' ' ? fmt::format("\\u{:04x}", static_cast<int>(c))
                                                                      : std::string(1, c);
    }
  }
  return quoted + "\"";
}

std::string HclTexts(const Strings& texts) {
  Strings quoted;
  for (const std::string& text : texts) quoted.push_back(HclText(text));
  return "[" + Join(quoted, ", ") + "]";
}

void HclWriter::Line(std::string_view line) { text_ += fmt::format("{}{}\n", std::string(2 * depth_, ' '), line); }

void HclWriter::Separate() {
  const std::string_view last = Trim(std::string_view(text_).substr(text_.rfind('\n', text_.size() - 2) + 1));
  if (!last.empty() && !last.ends_with('{') && !last.starts_with('#')) text_ += "\n";
}

void HclWriter::Flush() {
  if (pending_.empty()) return;
  Separate();
  size_t width = 0;
  for (const auto& [name, expression] : pending_) width = std::max(width, WidthOf(name));
  for (const auto& [name, expression] : std::exchange(pending_, {}))
    Line(fmt::format("{}{} = {}", name, std::string(width - WidthOf(name), ' '), expression));
}

void HclWriter::Open(const std::string& head) {
  Flush();
  Separate();
  Line(head + " {");
  ++depth_;
}

void HclWriter::Close() {
  Flush();
  --depth_;
  Line("}");
}

void HclWriter::Set(std::string name, std::string expression) {
  pending_.emplace_back(std::move(name), std::move(expression));
}

void HclWriter::SetText(std::string name, const Value& text) {
  if (!text.text().empty()) Set(std::move(name), HclText(text.text()));
}

void HclWriter::SetTexts(const std::string& name, const StringMap& texts) {
  if (texts.empty()) return;
  Open(name + " =");
  for (const auto& [key, text] : texts) Set(HclText(key), HclText(text));
  Close();
}

void HclWriter::Comment(std::string_view text) {
  Flush();
  Separate();
  Line(fmt::format("# {}", text));
}

}  // namespace berth::report
