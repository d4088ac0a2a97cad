#include "monitoring/activity.h"

#include "document/json.h"
#include "workloads/notebook.h"

namespace berth::monitoring {

Strings ActivityPathsOf(const Value& notebook, bool with_terminals) {
  const std::string prefix = fmt::format("/notebook/{}/{}/api/", KeyOf(notebook).ns, KeyOf(notebook).name);
  if (workloads::TypeOf(notebook) == workloads::NotebookType::kJupyter)
    return with_terminals ? Strings{prefix + "kernels", prefix + "terminals"} : Strings{prefix + "kernels"};
  return workloads::TypeOf(notebook) == workloads::NotebookType::kVscode ? Strings{"/healthz"} : Strings{};
}

std::optional<Activity> ReadActivity(const std::vector<ServerAnswer>& answers) {
  Activity activity;
  for (const ServerAnswer& answer : answers) {
    if (answer.status == 404 && &answer != &answers.front()) continue;  // Terminals can be turned off.
    const Value body = answer.status == 200 ? ParseJson(answer.body).value_or(Value()) : Value();
    if (!body.is_list() && body["lastHeartbeat"].is_null()) return std::nullopt;
    activity.is_busy |= body["status"].text() == "alive";
    activity.mark += body["lastHeartbeat"].text();
    for (const Value& each : body.is_list() ? body.items() : std::vector<Value>{}) {
      activity.is_busy |= each["execution_state"].text() == "busy";
      activity.mark += each["last_activity"].text();
    }
  }
  return answers.empty() ? std::nullopt : std::optional(activity);
}

bool MayHideTerminals(const std::vector<ServerAnswer>& answers) {
  return !answers.empty() && ParseJson(answers.front().body).value_or(Value())["lastHeartbeat"].AsInt() != 0;
}

}  // namespace berth::monitoring
