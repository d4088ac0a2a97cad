#include "cli/commands.h"
#include "cli/targets.h"

namespace berth::cli {
namespace {

Result<int> RunApply(const Arguments& arguments) {
  ApplyRequest request{BERTH_TRY(NamespaceOf(arguments))};
  request.files = BERTH_TRY(ReadSources(arguments));
  const Value reply = BERTH_TRY(BERTH_TRY(Connect(arguments)).Call(request));
  PrintFindings(reply["findings"].AsStrings());
  if (!reply["stored"].IsTrue()) return Fail("nothing was stored, since the files have errors");
  const std::string& skipped = reply["skipped"].text();
  if (!skipped.empty()) Tell(skipped);
  if (skipped.empty() && reply["findings"].items().empty() && reply["objects"].items().empty())
    return Fail("the files hold no objects");
  if (PrintStructured(arguments, Value::Map({{"objects", reply["objects"]}}))) return kDone;
  std::string lines;
  for (const Value& entry : reply["objects"].items())
    lines += KeyIn(entry).Title() + " " + entry["outcome"].text() + "\n";
  Print(lines);
  return kDone;
}

}  // namespace

Command ApplyCommand() {
  return {"apply",
          "Create or update the objects in files: all of them, or none",
          "-f FILE... [OPTIONS]",
          "  berth apply -f queues.yaml -f train.yaml\n"
          "  berth apply -f manifests/ -n vision\n"
          "  helm template ./chart | berth apply -f -\n",
          {kFilesOption, kOutputOption, kNamespaceOption, kStateOption, kKubeconfigOption, kContextOption},
          Command::Takes::kWords,
          RunApply};
}

}  // namespace berth::cli
