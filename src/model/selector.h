// Labels, selectors, taints and tolerations, with Kubernetes' meaning.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::inline model {

using Labels = std::map<std::string, std::string, std::less<>>;

enum class Operator : std::uint8_t { kIn, kNotIn, kExists, kDoesNotExist, kGt, kLt };

struct Requirement {
  std::string key;
  Operator op = Operator::kIn;
  Strings values;
  auto operator<=>(const Requirement&) const = default;
};

// All requirements must hold, so an empty selector matches everything.
using Selector = std::vector<Requirement>;

bool Matches(const Requirement& requirement, const Labels& labels);
bool Matches(const Selector& selector, const Labels& labels);
Selector SelectorOf(const Labels& labels);
// A namespace's labels, plus kubernetes.io/metadata.name as the API server adds it, even if it is not in `known`.
Labels LabelsOfNamespace(const std::map<std::string, Labels>& known, const std::string& name);
// Parses the syntax of kubectl's `-l`: "a=b,c!=d,e,!f,g in (x,y)".
Result<Selector> ParseSelector(std::string_view text);
std::string Describe(const Requirement& requirement);
std::string Describe(const Selector& selector);

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
  auto operator<=>(const Taint&) const = default;

  [[nodiscard]] bool forbids() const { return effect != "PreferNoSchedule"; }
};

inline constexpr const char* kCordonTaint = "node.kubernetes.io/unschedulable";

struct Toleration {
  std::string key;  // An empty key with `exists` matches every taint key.
  bool exists = false;
  std::string value;
  std::string effect;                    // An empty effect matches every taint effect.
  std::optional<Operator> comparison{};  // kGt or kLt: the taint's value must be greater or less than `value`.
  auto operator<=>(const Toleration&) const = default;
};

bool Tolerates(const std::vector<Toleration>& tolerations, const Taint& taint);
std::string Describe(const Taint& taint);

}  // namespace berth::inline model
