// Oracle's Monitoring Query Language, as far as an alarm needs it:
//
//   Metric[interval]{dimension = "value", ...}.groupBy(dimension).statistic() < 20 && ...
#pragma once

#include "alarms/subjects.h"
#include "base/clock.h"
#include "base/text.h"

namespace berth::alarms {

// The first five are OCI's.
inline constexpr std::array<std::string_view, 14> kDimensionNames{"resourceId",
                                                                  "resourceDisplayName",
                                                                  "gpuId",
                                                                  "shape",
                                                                  "availabilityDomain",
                                                                  "node",
                                                                  "uuid",
                                                                  "model",
                                                                  "queue",
                                                                  "namespace",
                                                                  "job",
                                                                  "pod",
                                                                  "user",
                                                                  "profile"};
inline constexpr size_t kOciDimensions = 5;

enum class Statistic : std::uint8_t {
  kMean,
  kMin,
  kMax,
  kSum,
  kCount,
  kFirst,
  kLast,
  kRate,
  kIncrement,
  kPercentile,
  kAbsent
};

struct QueryFilter {
  std::string_view dimension;
  std::string sign;  // =, !=, =~ or !~
  std::string value;

  [[nodiscard]] bool Passes(const Dimensions& dimensions) const;
};

struct QueryTerm {
  enum class Test : std::uint8_t { kBelow, kAtMost, kAbove, kAtLeast, kEqual, kUnequal, kWithin, kOutside };

  Metric metric{};
  Duration interval{};
  std::vector<QueryFilter> filters;
  Statistic statistic{};
  double argument = 0;  // A percentile's part; or the seconds after which an absence is forgotten.
  Test test = Test::kEqual;
  float bound = 1;
  float upper_bound = 0;
  bool begins_alternative = false;  // It comes after a ||, and not after a &&.

  // Requires a number.
  [[nodiscard]] bool Holds(float value) const;
};

struct Query {
  static constexpr size_t kMaxTerms = 8;

  std::vector<QueryTerm> terms;
  std::optional<std::vector<std::string_view>> grouping;  // Empty for one group of all.
  Strings warnings;                                       // On spellings that OCI would refuse.
};

Result<Query> ParseQuery(std::string_view text);
// As OCI spells it. Values go in as they are.
std::string FormatQuery(const Query& query);

}  // namespace berth::alarms
