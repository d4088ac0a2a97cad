#include "cli/commands.h"
#include "cli/targets.h"
#include "client/watch.h"
#include "scheme/kinds.h"

namespace berth::cli {
namespace {

Status AwaitGone(const client::Address& address, const std::vector<Value>& entries) {
  std::optional<client::Watch> watch;
  for (const Value& entry : entries) {
    if (scheme::FindKind(entry["kind"].text())->role != scheme::Kind::Role::kWorkload) continue;
    if (!watch) watch.emplace(address, KeyIn(entry), entry["uid"].text(), client::Watch::Pods::kInclude);
    watch->MoveTo(KeyIn(entry), entry["uid"].text());
    for (bool gone = false; !gone;) {
      const client::WatchEvent event = BERTH_TRY(watch->Next());
      gone = event.object.is_null() && event.pods.empty();
    }
  }
  return {};
}

Result<int> RunDelete(const Arguments& arguments) {
  DeleteRequest request{.targets = BERTH_TRY(ParseExactTargets(arguments, arguments.words)),
                        .force = arguments.Has("force")};
  for (Selection& target : request.targets) target.ignore_missing = arguments.Has("ignore-not-found");
  client::Client client = BERTH_TRY(Connect(arguments));
  const Value reply = BERTH_TRY(client.Call(request));
  std::string lines;
  for (const Value& entry : reply["objects"].items()) lines += KeyIn(entry).Title() + " deleted\n";
  if (lines.empty() && !arguments.Has("ignore-not-found")) Tell("none found");
  Print(lines);
  if (arguments.Get("wait") != "false") BERTH_TRY(AwaitGone(client.address(), reply["objects"].items()));
  for (const Value& entry : reply["objects"].items()) {
    const std::string& place = entry["checkpoints"].text();
    if (client.address().cluster ? place.empty() : !HasEntries(place)) continue;
    Tell(fmt::format("the checkpoints of {} are kept in {}{}", KeyIn(entry).Title(), place,
                     client.address().cluster ? "" : "; see `berth checkpoint --help`"));
  }
  return kDone;
}

}  // namespace

Command DeleteCommand() {
  return {"delete",
          "Remove objects, and end all their processes",
          "KIND NAME... | KIND/NAME... | -f FILE [OPTIONS]",
          "  berth delete job/train\n"
          "  berth delete jobs -l sweep=lr\n"
          "  berth delete -f serve.yaml --force\n",
          {kFilesOption,
           kSelectorOption,
           kAllOption,
           {"--force", "", "Kill at once, with no grace period"},
           {"--wait", "BOOL", "With false, return before the processes have ended", "true false"},
           {"--ignore-not-found", "", "Take a missing object as deleted"},
           kNamespaceOption,
           kAllNamespacesOption,
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWords,
          RunDelete};
}

}  // namespace berth::cli
