#include <algorithm>
#include <thread>

#include "base/event_loop.h"
#include "cli/commands.h"
#include "cli/filters.h"
#include "cli/object_printer.h"
#include "cli/targets.h"
#include "report/shapes.h"
#include "scheme/kinds.h"

namespace berth::cli {
namespace {

// Machine shapes are a built-in catalogue, not API objects, so listing them needs no server.
Result<int> PrintShapes(const Arguments& arguments) {
  for (const char* option :
       {"selector", "filename", "show-labels", "watch", "sort-by", "status", "user", "queue", "field-selector"}) {
    if (arguments.Has(option)) return WrongCall(fmt::format("--{} is for objects; choose shapes by words", option));
  }
  if (arguments.Get("output").find('=') != std::string::npos)
    return WrongCall("shapes are printed as wide, json, yaml or name");
  std::vector<manifest::MachineShape> shapes = manifest::KnownShapes();
  for (size_t i = 1; i < arguments.words.size(); ++i) {
    std::erase_if(shapes, [word = Lower(arguments.words[i])](const manifest::MachineShape& shape) {
      return Lower(Join({shape.cloud, shape.name, shape.gpu_model}, " ")).find(word) == std::string::npos;
    });
    if (shapes.empty()) return Fail("no shape matches {}", Quoted(arguments.words[i]));
  }
  if (arguments.Get("output") == "name") {
    for (const manifest::MachineShape& shape : shapes) Print(shape.name + "\n");
  } else if (!PrintStructured(arguments, report::DescribeShapes(shapes))) {
    Print(report::FormatShapes(shapes, arguments.Get("output") == "wide", !arguments.Has("no-headers")));
  }
  return kDone;
}

Result<std::vector<Value>> FetchListed(client::Client& client, const Arguments& arguments,
                                       const std::vector<Selection>& targets) {
  std::vector<Value> objects;
  for (const Selection& target : targets) {
    Value reply = BERTH_TRY(client.Call(GetRequest{target, target.kind == "Job" && arguments.Get("output") != "name"}));
    std::ranges::move(reply.At("items").items(), std::back_inserter(objects));
  }
  BERTH_TRY(ApplyFilters(arguments, objects));
  BERTH_TRY(SortObjects(arguments, objects));
  return objects;
}

// Asks again after a pause that grows with the cost of an answer, so that watchers take little of a busy server's time.
Result<int> WatchObjects(const client::Address& address, const Arguments& arguments, std::vector<Selection> targets,
                         const std::vector<Value>& first) {
  constexpr Duration kShortestPause(300);
  ChangePrinter printer(arguments);
  BERTH_TRY(printer.Show(first));
  for (Selection& target : targets) target.ignore_missing = true;
  bool is_away = false;
  for (Duration pause = kShortestPause;;) {
    std::this_thread::sleep_for(pause);
    const Duration began = Uptime();
    const auto objects = client::Client::Connect(address).and_then(
        [&](client::Client client) { return FetchListed(client, arguments, targets); });
    pause = std::max<Duration>(address.cluster ? Seconds(1) : kShortestPause, 10 * (Uptime() - began));
    if (!std::exchange(is_away, !objects) && !objects) Tell(objects.error().message + "; this keeps trying");
    if (objects) BERTH_TRY(printer.Show(*objects));
  }
}

Result<int> RunGet(const Arguments& arguments) {
  if (!arguments.words.empty() && Contains({"shapes", "shape"}, arguments.words.front())) return PrintShapes(arguments);
  const std::vector<Selection> targets =
      BERTH_TRY(arguments.Has("filename") ? TargetsInFiles(arguments) : ParseTargets(arguments, arguments.words));
  client::Client client = BERTH_TRY(Connect(arguments));
  std::vector<Value> objects = BERTH_TRY(FetchListed(client, arguments, targets));
  if (arguments.Has("watch")) return WatchObjects(client.address(), arguments, targets, objects);
  if (objects.empty() && Contains({"", "wide"}, arguments.Get("output"))) {
    const std::string& ns = targets.front().ns;
    const bool scoped = !ns.empty() && scheme::FindKind(targets.front().kind)->namespaced;
    Tell(scoped ? fmt::format("none found in namespace {}; -A looks in all", ns) : "none found");
  }
  const bool names_one = targets.size() == 1 && !targets.front().names.empty();
  Print(BERTH_TRY(FormatObjects(arguments, std::move(objects), names_one, SystemClock().Now())));
  return kDone;
}

}  // namespace

Command GetCommand() {
  return {"get",
          "List objects, or print them whole",
          "KIND[,KIND...] [NAME...] | KIND/NAME... [OPTIONS]",
          "  berth get jobs\n"
          "  berth get jobs -w --status Waiting,Running\n"
          "  berth get jobs -o custom-columns=NAME:.metadata.name,EXIT:.status.exitCode\n"
          "  berth get pods -o wide -l job-name=train\n"
          "  berth get nodes\n"
          "  berth get shapes nebius h100   what node groups can buy\n"
          "  berth get job/train -o json\n"
          "  berth get flavors,clusterqueues,localqueues -A -o yaml > queues.yaml\n",
          {{"-o,--output", "FORMAT", "How to print them", "wide json yaml name jsonpath= custom-columns="},
           {"-w,--watch", "", "Stay, and print each one again when it changes"},
           {"--sort-by", "PATH", "In the order of this field, such as .status.place"},
           kStatusOption,
           kUserOption,
           kInQueueOption,
           kFieldSelectorOption,
           {"--no-headers", "", "Leave out the first line of a table"},
           {"--show-labels", "", "Add a column of labels"},
           kFilesOption,
           kSelectorOption,
           kNamespaceOption,
           kAllNamespacesOption,
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWords,
          RunGet};
}

}  // namespace berth::cli
