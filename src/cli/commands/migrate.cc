#include <cstdio>

#include "cli/commands.h"
#include "cli/options.h"
#include "client/kueue/migration.h"

namespace berth::cli {
namespace {

Result<int> RunMigrate(const Arguments& arguments) {
  if (arguments.words != Strings{"from-kueue"} && arguments.words != Strings{"to-kueue"})
    return WrongCall("say which way: from-kueue or to-kueue");
  client::Client client = BERTH_TRY(Connect(arguments));
  if (!client.address().cluster) return Fail("this is for a cluster; name one with --context");
  const auto plan = arguments.words.front() == "from-kueue" ? client::PlanMoveFromKueue : client::PlanReturnToKueue;
  const client::Migration migration =
      BERTH_TRY(plan(*client.address().cluster, arguments.Get("kueue-namespace", "kueue-system")));
  if (migration.steps.empty()) {
    Tell("there is nothing to do");
    return kDone;
  }
  const bool acts = arguments.Has("yes") && migration.obstacles.empty();
  for (size_t i = 0; i < migration.steps.size(); ++i) {
    Print(fmt::format("{}. {}\n", i + 1, migration.steps[i].text));
    std::fflush(stdout);
    if (const Status done = acts ? migration.steps[i].run() : Status(); !done)
      return Fail("{}; run the command again to go on from here", done.error().message);
  }
  for (const std::string& obstacle : migration.obstacles) Tell(obstacle);
  if (!migration.obstacles.empty()) return Fail("nothing was changed");
  Tell(acts ? "done" : "nothing was changed; add --yes to do this");
  return kDone;
}

}  // namespace

Command MigrateCommand() {
  return {"migrate",
          "Take a cluster's queues over from Kueue, or hand them back",
          "from-kueue | to-kueue [OPTIONS]",
          "  berth migrate from-kueue          show the steps\n"
          "  berth migrate from-kueue --yes    take them\n"
          "  berth migrate to-kueue --yes\n",
          {{"--yes", "", "Take the steps, and do not only show them"},
           {"--kueue-namespace", "NAME", "Where Kueue's controller is (default: kueue-system)"},
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWords,
          RunMigrate};
}

}  // namespace berth::cli
