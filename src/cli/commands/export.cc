#include "cli/commands.h"
#include "cli/options.h"
#include "document/yaml.h"

namespace berth {
namespace {

Result<int> PrintHistory(const Arguments& arguments) {
  Value request = Value::Map({{"op", "history"}});
  if (const auto last = BERTH_TRY(DurationOption(arguments, "since"))) request.At("lastMs") = last->count();
  const Value reply = BERTH_TRY(BERTH_TRY(Connect(arguments)).Call(request));
  Print(reply["csv"].text());
  const std::int64_t running = reply["runningPods"].AsInt();
  Tell(fmt::format("exported {}{}{}", Count(reply["jobs"].AsInt(), "job"),
                   reply["everyone"].IsTrue() ? "" : " of yours; root exports everyone's",
                   running > 0 ? fmt::format("; {} still running, and taken to end now",
                                             running == 1 ? "1 pod is" : Count(running, "pod") + " are")
                               : ""));
  return kDone;
}

Result<int> Run(const Arguments& arguments) {
  if (arguments.words == Strings{"history"}) return PrintHistory(arguments);
  if (arguments.words != Strings{"cluster"}) return WrongCall("say what to export: history or cluster");
  if (arguments.Has("since")) return WrongCall("--since is for the history");
  const Value reply = BERTH_TRY(BERTH_TRY(Connect(arguments)).Call(Value::Map({{"op", "cluster"}})));
  for (const Value& object : reply["items"].items()) Print("---\n" + ToYaml(object));
  return kDone;
}

}  // namespace

Command ExportCommand() {
  return {"export",
          "Print a server's past jobs as a trace, or its nodes and queues, for simulate",
          "history|cluster [OPTIONS]",
          "  berth export history --since 30d > jobs.csv\n"
          "  berth export cluster > cluster.yaml\n"
          "  berth simulate --jobs jobs.csv -f cluster.yaml --what-if more-nodes.yaml\n",
          {{"--since", "DURATION", "Only jobs that ran within this long before now"}, kStateOption},
          Command::Takes::kWords,
          Run};
}

}  // namespace berth
