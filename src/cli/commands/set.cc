#include "cli/commands.h"
#include "cli/targets.h"
#include "model/maintenance.h"

namespace berth::cli {

namespace {

// Names the running jobs that may now run into the maintenance of their nodes.
void WarnOfMaintenance(client::Client& client, const Value& entries, Duration limit) {
  std::map<std::string, MaintenanceWindow> windows;
  for (const Value& node : client.Get({.kind = "Node", .selector = kMaintenanceLabel}).value_or(std::vector<Value>{})) {
    const auto window = ParseMaintenanceWindow(LabelOf(node, kMaintenanceLabel));
    if (window && window->from > SystemClock().Now()) windows[KeyOf(node).name] = *window;
  }
  if (windows.empty()) return;
  for (const Value& entry : entries.items()) {
    const auto pods = client.GetOne(KeyIn(entry)).and_then([&](const Value& job) { return FetchPods(client, job); });
    for (const Value& pod : pods.value_or(std::vector<Value>{})) {
      const auto window = windows.find(pod["spec"]["nodeName"].text());
      const auto start = ParseTime(pod["status"]["startTime"].text());
      if (HasFinished(pod) || !start || window == windows.end() || *start + limit <= window->second.from) continue;
      Tell(fmt::format("warning: {} is evicted before that limit, since {} has {}", KeyIn(entry).Title(), window->first,
                       Describe(window->second)));
      break;
    }
  }
}

Result<int> RunSet(const Arguments& arguments) {
  SetRequest request{.time = BERTH_TRY(DurationOption(arguments, "time")),
                     .priority = arguments.Get("priority"),
                     .queue = arguments.Get("queue")};
  if (!request.time && request.priority.empty() && request.queue.empty())
    return WrongCall("say what to change, with --time, --priority or --queue");
  if (request.time == Duration(0)) return WrongCall("--time must be over 0");
  client::Client client = BERTH_TRY(Connect(arguments));
  Arguments choosing = arguments;
  choosing.options.erase("queue");
  request.targets = BERTH_TRY(ParseWorkloadTargets(client, choosing));
  const Value reply = BERTH_TRY(client.Call(request));
  PrintOutcomes(reply, "changed", "none found that has not ended");
  if (request.time) WarnOfMaintenance(client, reply["objects"], *request.time);
  return reply["objects"].items().empty() ? kRefused : kDone;
}

}  // namespace

Command SetCommand() {
  return {"set",
          "Change the time limit, priority or queue of jobs that wait or run",
          "[KIND/]NAME... | -l SELECTOR | --status STATE | --user NAME [OPTIONS]",
          "  berth set train --time 36h\n"
          "  berth set -l sweep=lr --queue spot --priority low\n",
          WithWorkloadOptions({{"--time", "DURATION", "The whole time that it may run, from its start"},
                               {"--priority", "CLASS|N", "A priority class, or on one server a number"},
                               {"--queue", "NAME", "The LocalQueue in which it is to wait"}}),
          Command::Takes::kWords,
          RunSet};
}

}  // namespace berth::cli
