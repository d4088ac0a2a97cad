// Oracle's Monitoring Query Language, as far as an alarm needs it:
//
//   Metric[interval]{dimension = "value", ...}.groupBy(dimension).statistic() < 20 && ...
#pragma once

#include "alarms/subjects.h"
#include "base/clock.h"
#include "base/text.h"

namespace berth::alarms {

// The dimensions that a query can filter or group by. The first five also exist in OCI.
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
  double argument = 0;  // The percentile as a fraction, or the seconds after which absent() stops reporting.
  Test test = Test::kEqual;
  float bound = 1;
  float upper_bound = 0;
  bool begins_alternative = false;  // The term follows a || rather than a &&.

  // Whether `value` passes the comparison. It must not be NaN.
  [[nodiscard]] bool Holds(float value) const;
};

struct Query {
  static constexpr size_t kMaxTerms = 8;

  std::vector<QueryTerm> terms;
  std::optional<std::vector<std::string_view>> grouping;  // groupBy() dimensions; empty for one group of everything.
  Strings warnings;                                       // About spellings that OCI would reject.
};

Result<Query> ParseQuery(std::string_view text);
// Formats the query in OCI's spelling. Filter values are not escaped.
std::string FormatQuery(const Query& query);

}  // namespace berth::alarms
