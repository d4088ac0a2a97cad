#include "api/pipeline_kinds.h"
#include "cli/commands.h"
#include "cli/targets.h"
#include "client/watch.h"
#include "document/json_path.h"
#include "report/workload_state.h"

namespace berth::cli {
namespace {

struct Goal {
  enum class Type : std::uint8_t { kSuccess, kGone, kCondition, kField };

  Type type = Type::kSuccess;
  std::string condition;
  std::string value;
  std::optional<JsonPath> path;
};

Result<Goal> ParseGoal(const std::string& text) {
  Strings parts = Split(text, '=');
  if (text.empty()) return Goal{};
  if (text == "delete") return Goal{Goal::Type::kGone};
  if (parts[0] == "condition" && (parts.size() == 2 || parts.size() == 3)) {
    static const Strings kKnown{"complete",     "failed",           "failuretarget", "ready",
                                "podscheduled", "disruptiontarget", "available",     "active"};
    if (Contains(kKnown, Lower(parts[1])))
      return Goal{Goal::Type::kCondition, parts[1], parts.size() == 3 ? Lower(parts[2]) : "true"};
    return WrongCall(fmt::format(
        "there is no condition {}; use Complete or Failed for a job, Ready for a pod, Available for a deployment",
        Quoted(parts[1])));
  }
  if (parts[0] == "jsonpath" && parts.size() >= 3) {
    std::string path = Join(Strings(parts.begin() + 1, parts.end() - 1), "=");
    if (path.size() > 1 && path.starts_with('\'') && path.ends_with('\'')) path = path.substr(1, path.size() - 2);
    if (auto parsed = JsonPath::Parse(path)) return Goal{Goal::Type::kField, "", parts.back(), std::move(*parsed)};
  }
  return WrongCall(
      fmt::format("--for cannot be {}; use condition=NAME, jsonpath={{.status.phase}}=VALUE or delete", Quoted(text)));
}

bool IsMet(const Goal& goal, const client::WatchEvent& event) {
  const Value* at = &event.object;
  if (goal.type == Goal::Type::kGone) return at->is_null() && event.pods.empty();
  if (at->is_null()) return false;
  if (goal.type == Goal::Type::kSuccess) return HasSucceeded(*at);
  if (goal.type == Goal::Type::kCondition)
    return (FindCondition(*at, goal.condition) != nullptr) == (goal.value == "true");
  return goal.path->Text(*at) == goal.value;
}

Status Await(client::Watch& watch, const Goal& goal, const std::string& title, Time deadline) {
  constexpr Seconds kFirstAnswer(2);  // Even --timeout 0 checks the object once.
  const SystemClock clock;
  std::optional<client::WatchEvent> last;
  const Time first_by = clock.Now() + kFirstAnswer;
  while (true) {
    const Time until = last ? deadline : std::max(deadline, first_by);
    if (clock.Now() >= until) break;
    auto event = BERTH_TRY(watch.Next(std::min<Duration>(until - clock.Now(), Seconds(60))));
    if (!event) continue;
    if (IsMet(goal, *event)) return {};
    last = std::move(event);
    if (goal.type == Goal::Type::kGone) continue;
    if (last->object.is_null()) return Fail("{} was deleted", title);
    if (HasFinished(last->object))
      return Fail("{} ended without meeting the condition. {}", title, report::Explain(last->object, clock.Now()));
  }
  const bool explains = last && !report::CauseOf(last->object).reason.empty();
  return Fail("timed out waiting for {}{}", title, explains ? ". " + report::Explain(last->object, clock.Now()) : "");
}

Result<int> RunWait(const Arguments& arguments) {
  const Goal goal = BERTH_TRY(ParseGoal(arguments.Get("for")));
  const auto timeout = BERTH_TRY(DurationOption(arguments, "timeout"));
  const Time deadline = timeout ? SystemClock().Now() + *timeout : kFarFuture;
  std::vector<Selection> targets = BERTH_TRY(ParseExactTargets(arguments, arguments.words));
  const bool for_deletion = goal.type == Goal::Type::kGone;
  for (Selection& target : targets) {
    target.ignore_missing = for_deletion;
    const std::string& kind = target.kind;
    if (goal.type == Goal::Type::kSuccess && kind != "Job" && kind != "Pod" && !IsPipelineKind(kind))
      return WrongCall(fmt::format("a {} never ends; say what to wait for with --for", kind));
  }
  client::Client client = BERTH_TRY(Connect(arguments));
  const std::vector<Value> objects = BERTH_TRY(FetchTargets(client, targets));
  if (objects.empty() && !for_deletion) return Fail("none found");

  int status = kDone;
  std::optional<client::Watch> watch;
  for (const Value& object : objects) {
    const ObjectKey key = KeyOf(object);
    Status met;
    if (!IsMet(goal, {object})) {
      if (!watch)
        watch.emplace(client.address(), key, UidOf(object),
                      for_deletion ? client::Watch::Pods::kInclude : client::Watch::Pods::kLeaveOut);
      watch->MoveTo(key, UidOf(object));
      met = Await(*watch, goal, key.Title(), deadline);
    }
    if (met) {
      Print(key.Title() + (goal.type == Goal::Type::kSuccess ? " succeeded\n" : " condition met\n"));
    } else {
      Tell(met.error().message);
      status = kRefused;
      watch.reset();
    }
  }
  return status;
}

}  // namespace

Command WaitCommand() {
  return {"wait",
          "Wait until jobs succeed, or until a condition holds",
          "KIND NAME... | KIND/NAME... | -f FILE [OPTIONS]",
          "  berth wait job/train                 exits 1 if it fails\n"
          "  berth wait jobs --all --timeout 2h\n"
          "  berth wait deployment/serve --for condition=Available\n"
          "  berth wait pod/train-0 --for 'jsonpath={.status.phase}=Running'\n",
          {{"--for", "GOAL", "condition=NAME, jsonpath={.PATH}=VALUE or delete (default: success)"},
           {"--timeout", "DURATION", "Give up after this long (default: never)"},
           kFilesOption,
           kSelectorOption,
           kAllOption,
           kNamespaceOption,
           kAllNamespacesOption,
           kStateOption,
           kKubeconfigOption,
           kContextOption},
          Command::Takes::kWords,
          RunWait};
}

}  // namespace berth::cli
