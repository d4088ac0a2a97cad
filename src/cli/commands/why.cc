#include "cli/commands.h"
#include "cli/targets.h"
#include "report/advice.h"
#include "report/workload_state.h"

namespace berth::cli {
namespace {

Result<int> RunWhy(const Arguments& arguments) {
  client::Client client = BERTH_TRY(Connect(arguments));
  Value workload = BERTH_TRY(FetchWorkload(client, arguments));
  const ObjectKey key = KeyOf(workload);
  Value advice = BERTH_TRY(client.Call(AdviseRequest{key}));
  // On a cluster, the controller's reason for the wait is newer than the pod's condition.
  if (!advice["waiting"].is_null()) workload.At("status").At("waiting") = advice["waiting"];
  advice.Erase("waiting");
  if (!advice["unadvised"].is_null()) Tell("this is from the pod's condition alone; " + advice["unadvised"].text());
  const report::Cause cause = report::CauseOf(workload);
  Value answer = Value::Map({{"kind", key.kind},
                             {"namespace", key.ns},
                             {"name", key.name},
                             {"state", report::StateOf(workload)},
                             {"reason", cause.reason},
                             {"message", cause.message}});
  for (const Value::Key& part : advice.keys()) answer.At(part.name) = advice[part.name];
  if (PrintStructured(arguments, answer)) return kDone;
  const Time now = SystemClock().Now();
  const std::string evictions = report::DescribeEvictions(workload);
  if (const Value& warning = workload["status"]["warning"]; !warning.is_null()) Tell("warning: " + warning.text());
  Print(report::Explain(workload, now) + "\n" + (evictions.empty() ? "" : evictions + "\n") +
        report::FormatAdvice(answer, now) + report::AdviseOnRollout(workload, cause.reason));
  return kDone;
}

}  // namespace

Command WhyCommand() {
  return {"why",
          "Say why a job waits, what would start it now, and when it is likely to start",
          "[KIND/]NAME [OPTIONS]",
          "  berth why job/train\n"
          "  berth why pod/train-3 -o json\n",
          {kOutputOption, kNamespaceOption, kStateOption, kKubeconfigOption, kContextOption},
          Command::Takes::kWords,
          RunWhy};
}

}  // namespace berth::cli
