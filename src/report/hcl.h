// Writes HCL as `terraform fmt` lays it out.
#pragma once

#include "document/value.h"

namespace berth::report {

// Quotes text as an HCL string literal, with interpolation escaped.
std::string HclText(std::string_view text);
std::string HclTexts(const Strings& texts);

class HclWriter {
 public:
  // `head` is all before the brace, such as `resource "a" "b"`, or `template =` for an object.
  void Open(const std::string& head);
  void Close();
  void Set(std::string name, std::string expression);
  // These two write nothing for a null or empty value.
  void SetText(std::string name, const Value& text);
  void SetTexts(const std::string& name, const StringMap& texts);
  void Comment(std::string_view text);

  std::string Finish() && { return std::move(text_); }

 private:
  void Flush();
  void Line(std::string_view line);
  void Separate();

  std::string text_;
  std::vector<std::pair<std::string, std::string>> pending_;
  size_t depth_ = 0;
};

}  // namespace berth::report
