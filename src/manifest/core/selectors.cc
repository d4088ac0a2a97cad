#include "manifest/core/selectors.h"

#include <algorithm>

namespace berth::manifest {
namespace {

constexpr std::string_view kEffects = "NoSchedule PreferNoSchedule NoExecute";

Selector ReadExpressions(const Field& expressions) {
  constexpr std::string_view kOperators = "In NotIn Exists DoesNotExist Gt Lt";  // In the order of Operator.
  static const Strings kNames = Words(kOperators);
  Selector selector;
  for (const Field& expression : expressions.Items()) {
    expression.Expect("key operator values");
    const std::string name = expression["operator"].Required().Choice(kOperators);
    const auto op = static_cast<Operator>(std::ranges::find(kNames, name) - kNames.begin());
    const Field values = expression["values"];
    const Strings texts = values.Texts();
    if (op == Operator::kGt || op == Operator::kLt) {
      if (texts.size() != 1 || !ParseInt(texts[0]))
        values.Error(name + " compares with one whole number; give just that");
    } else if (const bool wants_values = op == Operator::kIn || op == Operator::kNotIn; wants_values == texts.empty()) {
      values.Error(name + (wants_values ? " needs values; add at least one" : " takes no values; remove them"));
    }
    selector.push_back({expression["key"].Required().Text(), op, texts});
  }
  return selector;
}

NodeTerm ReadTerm(const Field& term) {
  term.Expect("matchExpressions matchFields");
  return {ReadExpressions(term["matchExpressions"]), ReadExpressions(term["matchFields"])};
}

}  // namespace

Selector ReadLabelSelector(const Field& selector) {
  selector.Expect("matchLabels matchExpressions");
  Selector result = SelectorOf(selector["matchLabels"].TextMap());
  std::ranges::move(ReadExpressions(selector["matchExpressions"]), std::back_inserter(result));
  return result;
}

std::vector<NodeTerm> ReadNodeTerms(const Field& required) {
  std::vector<NodeTerm> terms;
  if (!required) return terms;
  required.Expect("nodeSelectorTerms");
  for (const Field& term : required["nodeSelectorTerms"].Required().Items()) terms.push_back(ReadTerm(term));
  return terms;
}

void ReadNodeAffinity(const Field& affinity, NodeRules& rules) {
  affinity.Expect("requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution");
  rules.affinity = ReadNodeTerms(affinity["requiredDuringSchedulingIgnoredDuringExecution"]);
  for (const Field& preferred : affinity["preferredDuringSchedulingIgnoredDuringExecution"].Items()) {
    preferred.Expect("weight preference");
    const auto weight = static_cast<int>(preferred["weight"].Required().Integer(1, 100).value_or(1));
    rules.preferred.push_back({weight, ReadTerm(preferred["preference"])});
  }
}

std::vector<Taint> ReadTaints(const Field& taints) {
  std::vector<Taint> result;
  for (const Field& taint : taints.Items()) {
    taint.Expect("key value effect timeAdded");
    result.push_back(
        {taint["key"].Required().Text(), taint["value"].Text(), taint["effect"].Required().Choice(kEffects)});
  }
  return result;
}

Value WriteToleration(const Toleration& toleration) {
  return Value::Map({{"key", toleration.key},
                     {"operator", toleration.exists                        ? "Exists"
                                  : !toleration.comparison                 ? "Equal"
                                  : toleration.comparison == Operator::kGt ? "Gt"
                                                                           : "Lt"},
                     {"value", toleration.value},
                     {"effect", toleration.effect}});
}

std::vector<Toleration> ReadTolerations(const Field& tolerations) {
  std::vector<Toleration> result;
  for (const Field& entry : tolerations.Items()) {
    entry.Expect("key operator value effect tolerationSeconds");
    const std::string op = entry["operator"].Choice("Equal Exists Gt Lt");
    Toleration toleration{entry["key"].Text(), op == "Exists", entry["value"].Text(),
                          entry["effect"].filled() ? entry["effect"].Choice(kEffects) : ""};
    if (op == "Gt" || op == "Lt") toleration.comparison = op == "Gt" ? Operator::kGt : Operator::kLt;
    if (toleration.key.empty() && !toleration.exists)
      entry.Error("this toleration has no key; add one, or operator: Exists");
    if (toleration.exists && !toleration.value.empty())
      entry["value"].Error("operator Exists takes no value; remove one of the two");
    result.push_back(toleration);
  }
  return result;
}

}  // namespace berth::manifest
