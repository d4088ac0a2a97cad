#include "workloads/failure_policy.h"

#include <algorithm>
#include <array>

#include "api/object.h"

namespace berth::workloads {
namespace {

bool MatchesExitCodes(const Value& requirement, const Value& status) {
  const auto matches = [&](const Value& container) {
    const Value& code = container["state"]["terminated"]["exitCode"];
    const Value& name = requirement["containerName"];
    return code.AsInt() != 0 && (name.is_null() || name == container["name"]) &&
           Contains(requirement["values"].AsStrings(), code.text()) == (requirement["operator"].text() == "In");
  };
  return !requirement.is_null() && (std::ranges::any_of(status["containerStatuses"].items(), matches) ||
                                    std::ranges::any_of(status["initContainerStatuses"].items(), matches));
}

}  // namespace

FailureAction JudgeFailure(const Value& policy, const Value& pod) {
  constexpr std::array<std::string_view, 4> kActions{"Count", "Ignore", "FailIndex", "FailJob"};
  const auto has_condition = [&](const Value& pattern) {
    return ConditionOf(pod, pattern["type"].text())["status"].text() ==
           (pattern["status"].is_null() ? "True" : pattern["status"].text());
  };
  for (const Value& rule : policy["rules"].items()) {
    if (MatchesExitCodes(rule["onExitCodes"], pod["status"]) ||
        std::ranges::any_of(rule["onPodConditions"].items(), has_condition))
      return EnumNamed<FailureAction>(kActions, rule["action"].text());
  }
  return FailureAction::kCount;
}

void CheckFailurePolicy(const Field& job_spec) {
  const Field per_index = job_spec["backoffLimitPerIndex"];
  if (per_index && job_spec["completionMode"].Text() != "Indexed")
    per_index.Error("backoffLimitPerIndex needs completionMode: Indexed");
  if (job_spec["maxFailedIndexes"] && !per_index)
    job_spec["maxFailedIndexes"].Error("maxFailedIndexes needs backoffLimitPerIndex");
  job_spec["podFailurePolicy"].Expect("rules");
  for (const Field& rule : job_spec["podFailurePolicy"]["rules"].Items()) {
    rule.Expect("action onExitCodes onPodConditions");
    if (rule["action"].Required().Choice("Count Ignore FailIndex FailJob") == "FailIndex" && !per_index)
      rule["action"].Error("FailIndex needs backoffLimitPerIndex");
    const Field codes = rule["onExitCodes"];
    if (codes.filled() == rule["onPodConditions"].filled()) rule.Error("give either onExitCodes or onPodConditions");
    if (!codes) continue;
    codes.Expect("containerName operator values");
    codes["operator"].Required().CheckChoice("In NotIn");
    for (const Field& code : codes["values"].Required().Items()) static_cast<void>(code.Integer(-kMaxInt32, kMaxInt32));
  }
}

}  // namespace berth::workloads
