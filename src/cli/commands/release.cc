#include "cli/commands.h"
#include "cli/targets.h"

namespace berth::cli {
namespace {

Result<int> RunRelease(const Arguments& arguments) {
  client::Client client = BERTH_TRY(Connect(arguments));
  const ReleaseRequest request{BERTH_TRY(ParseWorkloadTargets(client, arguments))};
  PrintOutcomes(BERTH_TRY(client.Call(request)), "released", "none found that is held");
  return kDone;
}

}  // namespace

Command ReleaseCommand() {
  return {"release",
          "Let held jobs run",
          "[KIND/]NAME | KIND NAME... | KIND -l SELECTOR [OPTIONS]",
          "  berth release job/train\n"
          "  berth release jobs --all -A\n",
          WithWorkloadOptions(),
          Command::Takes::kWords,
          RunRelease};
}

}  // namespace berth::cli
