#include "standalone/environment.h"

#include <unistd.h>

#include "api/object.h"
#include "base/process.h"

namespace berth::standalone {
namespace {

// Resolves a downward API field path, such as "metadata.name" or "metadata.labels['app']".
std::string FieldOf(const Value& pod, const std::string& path) {
  if (path == "status.podIP" || path == "status.hostIP") return "127.0.0.1";
  const Strings parts = Split(path, '\'');
  const Value* at = &pod;
  for (const std::string& key : Split(parts.front().substr(0, parts.front().find('[')), '.')) at = &(*at)[key];
  return parts.size() == 3 ? (*at)[parts[1]].text() : at->text();
}

}  // namespace

StringMap LoginEnvironment(uid_t uid) {
  constexpr const char* kUsualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  const Login account = AccountOf(uid);
  return {{"PATH", uid == geteuid() ? EnvironmentOr("PATH", kUsualPath) : kUsualPath},
          {"HOME", account.home},
          {"USER", account.name},
          {"LOGNAME", account.name},
          {"LANG", EnvironmentOr("LANG", "C.UTF-8")}};
}

StringMap DeclaredEnvironment(const manifest::Container& container, const Value& pod) {
  StringMap variables;
  if (const std::string& index = AnnotationOf(pod, kIndexAnnotation); !index.empty()) {
    variables["JOB_COMPLETION_INDEX"] = index;
  }
  for (const manifest::EnvironmentVariable& variable : container.env) {
    variables[variable.name] =
        variable.field_path.empty() ? ExpandReferences(variable.value, variables) : FieldOf(pod, variable.field_path);
  }
  return variables;
}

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

}  // namespace berth::standalone
