#include "cli/commands.h"
#include "cli/targets.h"

namespace berth::cli {
namespace {

Result<int> RunCancel(const Arguments& arguments) {
  client::Client client = BERTH_TRY(Connect(arguments));
  const CancelRequest request{BERTH_TRY(ParseWorkloadTargets(client, arguments))};
  PrintOutcomes(BERTH_TRY(client.Call(request)), "cancelled", "none found that has not ended");
  return kDone;
}

}  // namespace

Command CancelCommand() {
  return {"cancel",
          "End jobs and pipeline runs, and keep their logs and results",
          "[KIND/]NAME | KIND NAME... | KIND -l SELECTOR [OPTIONS]",
          "  berth cancel job/train\n"
          "  berth cancel -l sweep=lr\n"
          "  berth cancel --status Waiting --user $USER\n",
          WithWorkloadOptions(),
          Command::Takes::kWords,
          RunCancel};
}

}  // namespace berth::cli
