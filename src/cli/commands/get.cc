#include <algorithm>

#include "cli/commands.h"
#include "cli/targets.h"
#include "report/listing.h"
#include "report/shapes.h"
#include "scheme/kinds.h"

namespace berth::cli {
namespace {

std::string FormatTables(const Arguments& arguments, std::vector<Value> objects) {
  std::vector<std::vector<Value>> tables;
  for (Value& object : objects) {
    if (tables.empty() || tables.back().front()["kind"] != object["kind"]) tables.emplace_back();
    tables.back().push_back(std::move(object));
  }
  Strings texts;
  for (const std::vector<Value>& table : tables) {
    texts.push_back(report::FormatListing(table, {.now = SystemClock().Now(),
                                                  .wide = arguments.Get("output") == "wide",
                                                  .namespaces = arguments.Has("all-namespaces"),
                                                  .kinds = tables.size() > 1,
                                                  .headers = !arguments.Has("no-headers"),
                                                  .labels = arguments.Has("show-labels")}));
  }
  return Join(texts, "\n");
}

// Machine shapes are a built-in catalogue, not API objects, so listing them needs no server.
Result<int> PrintShapes(const Arguments& arguments) {
  for (const char* option : {"selector", "filename", "show-labels"}) {
    if (arguments.Has(option)) return WrongCall(fmt::format("--{} is for objects; choose shapes by words", option));
  }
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

Result<int> RunGet(const Arguments& arguments) {
  if (!arguments.words.empty() && Contains({"shapes", "shape"}, arguments.words.front())) return PrintShapes(arguments);
  const std::vector<Selection> targets =
      BERTH_TRY(arguments.Has("filename") ? TargetsInFiles(arguments) : ParseTargets(arguments, arguments.words));
  client::Client client = BERTH_TRY(Connect(arguments));
  Value list = Value::Map({{"apiVersion", "v1"}, {"kind", "List"}});
  std::vector<Value>& objects = (list.At("items") = Value::List(BERTH_TRY(FetchTargets(client, targets)))).items();

  const bool names_one = targets.size() == 1 && !targets.front().names.empty();
  for (size_t i = 0; i < objects.size() && Contains({"json", "yaml"}, arguments.Get("output")); ++i)
    objects[i].At("kind") = WrittenKind(objects[i]["kind"].text());
  if (PrintStructured(arguments, names_one ? objects.front() : list)) return kDone;
  if (arguments.Get("output") == "name") {
    for (const Value& object : objects) Print(KeyOf(object).Title() + "\n");
  } else if (objects.empty()) {
    const std::string& ns = targets.front().ns;
    const bool scoped = !ns.empty() && scheme::FindKind(targets.front().kind)->namespaced;
    Tell(scoped ? fmt::format("none found in namespace {}; -A looks in all", ns) : "none found");
  } else {
    Print(FormatTables(arguments, std::move(objects)));
  }
  return kDone;
}

}  // namespace

Command GetCommand() {
  return {"get",
          "List objects, or print them whole",
          "KIND[,KIND...] [NAME...] | KIND/NAME... [OPTIONS]",
          "  berth get jobs\n"
          "  berth get pods -o wide -l job-name=train\n"
          "  berth get nodes\n"
          "  berth get shapes nebius h100   what node groups can buy\n"
          "  berth get job/train -o json\n"
          "  berth get flavors,clusterqueues,localqueues -A -o yaml > queues.yaml\n",
          {{"-o,--output", "FORMAT", "How to print them", "wide json yaml name"},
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
