#include "cli/commands.h"
#include "cli/targets.h"
#include "report/description.h"
#include "scheme/kinds.h"

namespace berth::cli {
namespace {

// Adds the cost and the peaks of an ended Job, if the history has them.
void AddRecord(client::Client& client, Value& job) {
  const Value past = client.Call(PastJobsRequest{KeyOf(job).ns, KeyOf(job).name}).value_or(Value());
  for (const Value& record : past["items"].items()) {
    if (record["uid"].text() == UidOf(job)) job.At("status").At("record") = record;
  }
}

Result<int> RunDescribe(const Arguments& arguments) {
  const std::vector<Selection> targets = BERTH_TRY(ParseTargets(arguments, arguments.words));
  client::Client client = BERTH_TRY(Connect(arguments));
  Strings pages;
  for (Value& object : BERTH_TRY(FetchTargets(client, targets))) {
    if (KeyOf(object).kind == "Job" && HasFinished(object)) AddRecord(client, object);
    const bool owns_pods = object["kind"].text() != "Pod" &&
                           scheme::FindKind(object["kind"].text())->role == scheme::Kind::Role::kWorkload;
    pages.push_back(report::FormatDescription(
        object, owns_pods ? BERTH_TRY(FetchPods(client, object)) : std::vector<Value>{}, SystemClock().Now()));
  }
  if (pages.empty()) Tell("none found");
  Print(Join(pages, "\n\n"));
  return kDone;
}

}  // namespace

Command DescribeCommand() {
  return {"describe",
          "Show objects in detail, for people",
          "KIND [NAME...] | KIND/NAME... [OPTIONS]",
          "  berth describe job/train     its state, its command and its pods\n"
          "  berth describe pod/train-0   its cards and its quota\n"
          "  berth describe nodes         labels, cards and links\n",
          {kSelectorOption, kNamespaceOption, kAllNamespacesOption, kStateOption, kKubeconfigOption, kContextOption},
          Command::Takes::kWords,
          RunDescribe};
}

}  // namespace berth::cli
