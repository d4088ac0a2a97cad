#include "model/selector.h"

#include <algorithm>

namespace berth::inline model {
namespace {

bool IsWord(std::string_view text) { return text.find_first_of(" =!(),<>") == std::string_view::npos; }

std::optional<Requirement> ParseRequirement(std::string_view text) {
  if (text.starts_with('!')) return Requirement{std::string(Trim(text.substr(1))), Operator::kDoesNotExist};
  const std::string key(text.substr(0, text.find_first_of(" =!")));
  const std::string_view rest = Trim(text.substr(key.size()));
  if (rest.empty()) return Requirement{key, Operator::kExists};
  for (const std::string_view sign : {"!=", "==", "="}) {
    if (!rest.starts_with(sign)) continue;
    return Requirement{
        key, sign == "!=" ? Operator::kNotIn : Operator::kIn, {std::string(Trim(rest.substr(sign.size())))}};
  }
  const size_t open = rest.find('(');
  const std::string_view word = Trim(rest.substr(0, open));
  if (open == std::string_view::npos || !rest.ends_with(')') || (word != "in" && word != "notin")) return std::nullopt;
  Requirement requirement{key, word == "in" ? Operator::kIn : Operator::kNotIn};
  for (const std::string& value : Split(rest.substr(open + 1, rest.size() - open - 2), ',')) {
    requirement.values.emplace_back(Trim(value));
  }
  return requirement;
}

}  // namespace

bool Matches(const Requirement& requirement, const Labels& labels) {
  const auto label = labels.find(requirement.key);
  if (label == labels.end()) return requirement.op == Operator::kNotIn || requirement.op == Operator::kDoesNotExist;
  switch (requirement.op) {
    case Operator::kIn:
      return Contains(requirement.values, label->second);
    case Operator::kNotIn:
      return !Contains(requirement.values, label->second);
    case Operator::kExists:
      return true;
    case Operator::kDoesNotExist:
      return false;
    case Operator::kGt:
    case Operator::kLt:
      break;
  }
  const auto have = ParseInt(label->second);
  const auto bound = requirement.values.size() == 1 ? ParseInt(requirement.values[0]) : std::nullopt;
  return have && bound && (requirement.op == Operator::kGt ? *have > *bound : *have < *bound);
}

bool Matches(const Selector& selector, const Labels& labels) {
  return std::ranges::all_of(selector, [&](const Requirement& requirement) { return Matches(requirement, labels); });
}

Labels LabelsOfNamespace(const std::map<std::string, Labels>& known, const std::string& name) {
  Labels labels = known.contains(name) ? known.at(name) : Labels{};
  labels["kubernetes.io/metadata.name"] = name;
  return labels;
}

Selector SelectorOf(const Labels& labels) {
  Selector selector;
  for (const auto& [key, value] : labels) selector.push_back({key, Operator::kIn, {value}});
  return selector;
}

Result<Selector> ParseSelector(std::string_view text) {
  Selector selector;
  for (std::string_view rest = Trim(text); !rest.empty();) {
    size_t end = rest.find_first_of(",(");
    if (end != std::string_view::npos && rest[end] == '(') end = rest.find(',', rest.find(')'));
    const auto requirement = ParseRequirement(Trim(rest.substr(0, end)));
    if (!requirement || requirement->key.empty() || !IsWord(requirement->key) ||
        !std::ranges::all_of(requirement->values, IsWord)) {
      return Fail("{} is not a selector; write it as team=vision,tier!=test or \"tier in (a,b)\"", Quoted(text));
    }
    selector.push_back(*requirement);
    rest = end == std::string_view::npos ? "" : rest.substr(end + 1);
  }
  return selector;
}

std::string Describe(const Requirement& requirement) {
  const auto& [key, op, values] = requirement;
  const std::string list = Join(values, ",");
  switch (op) {
    case Operator::kIn:
      return values.size() == 1 ? key + "=" + list : fmt::format("{} in ({})", key, list);
    case Operator::kNotIn:
      return values.size() == 1 ? key + "!=" + list : fmt::format("{} notin ({})", key, list);
    case Operator::kExists:
      return key;
    case Operator::kDoesNotExist:
      return "!" + key;
    case Operator::kGt:
      return key + ">" + list;
    case Operator::kLt:
      break;
  }
  return key + "<" + list;
}

std::string Describe(const Selector& selector) {
  Strings parts;
  for (const Requirement& requirement : selector) parts.push_back(Describe(requirement));
  return Join(parts, ",");
}

bool Tolerates(const std::vector<Toleration>& tolerations, const Taint& taint) {
  return std::ranges::any_of(tolerations, [&](const Toleration& toleration) {
    return (toleration.effect.empty() || toleration.effect == taint.effect) &&
           (toleration.key.empty() || toleration.key == taint.key) &&
           (toleration.comparison
                ? Matches({taint.key, *toleration.comparison, {toleration.value}}, {{taint.key, taint.value}})
                : toleration.exists || toleration.value == taint.value);
  });
}

std::string Describe(const Taint& taint) {
  return fmt::format("{}{}{}:{}", taint.key, taint.value.empty() ? "" : "=", taint.value, taint.effect);
}

}  // namespace berth::inline model
