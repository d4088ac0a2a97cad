#include "cli/commands.h"
#include "cli/targets.h"
#include "report/workload_state.h"

namespace berth {
namespace {

Result<int> Run(const Arguments& arguments) {
  Client client = BERTH_TRY(Connect(arguments));
  const Value workload = BERTH_TRY(FetchWorkload(client, arguments));
  const ObjectKey key = KeyOf(workload);
  const Cause cause = CauseOf(workload);
  const Value answer = Value::Map({{"kind", key.kind},
                                   {"namespace", key.ns},
                                   {"name", key.name},
                                   {"state", StateOf(workload)},
                                   {"reason", cause.reason},
                                   {"message", cause.message}});
  if (!PrintStructured(arguments, answer)) Print(Explain(workload, SystemClock().Now()) + "\n");
  return kDone;
}

}  // namespace

Command WhyCommand() {
  return {"why",
          "Say why a job waits, or why it failed",
          "[KIND/]NAME [OPTIONS]",
          "  berth why job/train\n"
          "  berth why pod/train-3 -o json\n",
          {kOutputOption, kNamespaceOption, kStateOption},
          Command::Takes::kWords,
          Run};
}

}  // namespace berth
