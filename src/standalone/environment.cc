#include "standalone/environment.h"

#include <unistd.h>

#include "api/object.h"
#include "base/process.h"
#include "manifest/core/references.h"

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
    variables[variable.name] = variable.field_path.empty() ? manifest::ExpandReferences(variable.value, variables)
                                                           : FieldOf(pod, variable.field_path);
  }
  return variables;
}

}  // namespace berth::standalone
