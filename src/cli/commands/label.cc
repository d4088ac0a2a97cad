#include "cli/commands.h"
#include "cli/targets.h"
#include "manifest/core/metadata.h"

namespace berth::cli {
namespace {

void WarnOfUselessLabels(const Value& labels) {
  Findings findings;
  const Value metadata = Value::Map({{"labels", labels}});
  manifest::CheckMetadata(Field(metadata, findings));
  for (const Finding& finding : findings.Sorted()) Tell("warning: " + finding.message);
}

Result<int> RunLabel(const Arguments& arguments) {
  LabelRequest request{.overwrite = arguments.Has("overwrite")};
  Strings names;
  for (const std::string& word : arguments.words) {
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      BERTH_TRY(manifest::CheckLabel(word.substr(0, equals), word.substr(equals + 1)));
      request.set[word.substr(0, equals)] = word.substr(equals + 1);
    } else if (word.ends_with('-')) {
      request.remove.push_back(word.substr(0, word.size() - 1));
    } else {
      names.push_back(word);
    }
  }
  if (names.size() == arguments.words.size()) return WrongCall("give KEY=VALUE to set a label, or KEY- to remove one");
  request.targets = BERTH_TRY(ParseExactTargets(arguments, names));
  const Value reply = BERTH_TRY(BERTH_TRY(Connect(arguments)).Call(request));
  for (const Value& entry : reply["objects"].items()) Print(KeyIn(entry).Title() + " labeled\n");
  if (reply["objects"].items().empty()) {
    Tell("none found");
  } else {
    WarnOfUselessLabels(Value::Of(request.set));
  }
  return kDone;
}

}  // namespace

Command LabelCommand() {
  return {"label",
          "Set or remove labels",
          "KIND NAME... | KIND/NAME... KEY=VALUE... KEY-... [OPTIONS]",
          "  berth label node/h100-0 team=vision\n"
          "  berth label job/train kueue.x-k8s.io/queue-name=research --overwrite   move a waiting job\n"
          "  berth label nodes --all team-\n",
          {{"--overwrite", "", "Allow changing a label's value"},
           kSelectorOption,
           kAllOption,
           kNamespaceOption,
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWords,
          RunLabel};
}

}  // namespace berth::cli
