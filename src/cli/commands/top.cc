#include "cli/commands.h"
#include "cli/options.h"
#include "report/overview.h"

namespace berth::cli {
namespace {

Result<int> RunTop(const Arguments& arguments) {
  // Accepts `top nodes` and `top pods`, as kubectl does. The output is the same, and covers both.
  for (const std::string& word : arguments.words) {
    if (!Contains({"node", "nodes", "pod", "pods", "gpus", "queues"}, word))
      return WrongCall(fmt::format("it takes no {}", Quoted(word)));
  }
  client::Client client = BERTH_TRY(Connect(arguments));
  const std::string ns = arguments.Get("namespace");
  Value top = BERTH_TRY(client.Call(TopRequest{ns, true}));
  // Utilization is optional, since a cluster may not run berth's monitor.
  top.At("use") = client.Call(UseRequest{.ns = ns, .jobs = true, .cards = true}).value_or(Value());
  if (!PrintStructured(arguments, top)) Print(report::FormatTop(top));
  return kDone;
}

}  // namespace

Command TopCommand() {
  return {"top",
          "Show who holds each card, how much they use it, and how much of each queue is used",
          "[OPTIONS]",
          "  berth top\n"
          "  watch berth top\n"
          "  berth top -o json\n",
          {kOutputOption,
           {"-n,--namespace", "NAME", "On a cluster, name only this namespace's holders"},
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWords,
          RunTop};
}

}  // namespace berth::cli
