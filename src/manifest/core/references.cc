#include "manifest/core/references.h"

namespace berth::manifest {

std::string ExpandReferences(std::string_view text, const StringMap& variables) {
  // The kernel's size limit for one argument. Without a cap, nested references could grow exponentially.
  constexpr size_t kLongest = 131072;
  std::string expanded;
  while (!text.empty()) {
    const size_t close = text.starts_with("$(") ? text.find(')') : std::string_view::npos;
    const auto known = close == std::string_view::npos ? variables.end() : variables.find(text.substr(2, close - 2));
    const bool expands = known != variables.end() && expanded.size() <= kLongest;
    expanded += expands ? std::string_view(known->second).substr(0, kLongest) : text.substr(0, 1);
    text.remove_prefix(expands ? close + 1 : text.starts_with("$$") ? 2 : 1);
  }
  return expanded;
}

std::string EscapeReferences(std::string_view text) {
  std::string escaped;
  for (; !text.empty(); text.remove_prefix(1))
    escaped += text.starts_with("$$") || text.starts_with("$(") ? "$$" : text.substr(0, 1);
  return escaped;
}

}  // namespace berth::manifest
