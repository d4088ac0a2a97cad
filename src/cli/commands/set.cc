#include "cli/commands.h"
#include "cli/targets.h"

namespace berth::cli {

namespace {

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
