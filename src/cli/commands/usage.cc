#include "report/usage.h"

#include "cli/commands.h"
#include "cli/options.h"

namespace berth::cli {
namespace {

Result<int> RunUsage(const Arguments& arguments) {
  const Duration since = BERTH_TRY(DurationOption(arguments, "since")).value_or(std::chrono::days(30));
  if (since < Seconds(1)) return WrongCall("--since must be at least 1s");
  const Value usage =
      BERTH_TRY(BERTH_TRY(Connect(arguments))
                    .Call(UsageRequest{arguments.Get("namespace"), arguments.Get("by", "queue"), since}));
  if (!usage["user"].text().empty()) Tell("this is your own usage; root sees everyone's");
  if (usage["namespace"].text() != arguments.Get("namespace"))
    Tell(fmt::format("you may not view all namespaces, so this shows only {}", usage["namespace"].text()));
  if (arguments.Get("output") == "csv") {
    Print(report::UsageAsCsv(usage));
  } else if (!PrintStructured(arguments, usage)) {
    const std::string where = arguments.Has("namespace") ? " in namespace " + arguments.Get("namespace") : "";
    if (usage["rows"].items().empty()) {
      Tell(fmt::format("no GPU was held{} in the last {}", where, FormatDuration(since)));
    } else {
      Print(report::FormatUsage(usage));
    }
  }
  return kDone;
}

}  // namespace

Command UsageCommand() {
  return {"usage",
          "Show GPU-hours held and used, what they cost, and which jobs would have fitted less",
          "[OPTIONS]",
          "  berth usage\n"
          "  berth usage --since 7d --by user\n"
          "  berth usage --by job -o csv > bill.csv\n",
          {{"--since", "DURATION", "How far back (default: 30d)"},
           {"--by", "KEY", "What each row is (default: queue)", "queue user job model namespace"},
           {"-o,--output", "FORMAT", "For spreadsheets and scripts", "csv json yaml"},
           {"-n,--namespace", "NAME", "Only this one (default: all that you may see)"},
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kNothing,
          RunUsage};
}

}  // namespace berth::cli
