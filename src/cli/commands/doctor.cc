#include "cli/doctor.h"

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/options.h"
#include "report/table.h"
#include "standalone/server/state_folder.h"

namespace berth::cli {
namespace {

using enum Observation::Verdict;

Result<Observations> Examine(const Arguments& arguments) {
  if (arguments.Has("gpu")) {
    if (arguments.Has("kubeconfig") || arguments.Has("context"))
      return WrongCall("--gpu tries this machine's cards; run it on a node");
    Observations seen = ExamineMachine(StateFolderOf(arguments, false), false);
    std::ranges::move(TryGpus(), std::back_inserter(seen));
    return seen;
  }
  auto client = Connect(arguments);
  if (!client && (arguments.Has("kubeconfig") || arguments.Has("context"))) return tl::unexpected(client.error());
  if (client && client->address().cluster) return ExamineCluster(*client->address().cluster);
  const auto top = client.and_then([](client::Client& own) { return own.Call(TopRequest{}); });
  const std::string folder = client ? client->address().state_folder : StateFolderOf(arguments, false);
  Observations seen = ExamineMachine(folder, top && (*top)["simulated"].IsTrue());
  if (const Status usable = top ? Status() : standalone::CheckStateFolder(folder); !usable) {
    *std::ranges::find(seen, "state folder", &Observation::subject) = {"state folder", kProblem,
                                                                       usable.error().message};
  }
  seen.push_back({"server", top ? kOk : client ? kProblem : kNote, top ? "it answers" : top.error().message});
  return seen;
}

Result<int> RunDoctor(const Arguments& arguments) {
  constexpr std::array kVerdicts{"ok", "note", "problem"};
  const Observations seen = BERTH_TRY(Examine(arguments));
  Value checks = Value::List();
  std::vector<Strings> rows;
  for (const auto& [subject, verdict, message] : seen) {
    const char* word = kVerdicts[static_cast<size_t>(verdict)];
    checks.Append(Value::Map({{"subject", subject}, {"verdict", word}, {"message", message}}));
    rows.push_back({word, subject, message});
  }
  if (!PrintStructured(arguments, Value::Map({{"checks", checks}}))) Print(report::FormatTable(rows));
  return std::ranges::count(seen, kProblem, &Observation::verdict) > 0 ? kRefused : kDone;
}

}  // namespace

Command DoctorCommand() {
  return {"doctor",
          "Say what this machine, or a cluster, lacks for berth",
          "[OPTIONS]",
          "  sudo berth doctor\n"
          "  sudo berth doctor --gpu     also runs a CUDA job on each free card; it changes no setting\n"
          "  berth doctor --context prod\n",
          {{"--gpu", "", "Compare with nvidia-smi, and run a CUDA job on each free card through a scratch server"},
           kOutputOption,
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kNothing,
          RunDoctor};
}

}  // namespace berth::cli
