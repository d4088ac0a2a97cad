#include "alarms/mql.h"

#include <algorithm>
#include <charconv>

#include "document/value.h"

namespace berth::alarms {
namespace {

using Test = QueryTerm::Test;
constexpr std::array<std::string_view, 11> kStatisticNames{"mean", "min",  "max",       "sum",        "count", "first",
                                                           "last", "rate", "increment", "percentile", "absent"};
constexpr std::array<std::string_view, 8> kTestSigns{"<", "<=", ">", ">=", "==", "!=", "in", "not in"};

bool Resembles(std::string_view text, std::string_view pattern) {
  const Strings parts = Split(pattern, '*');
  if (parts.size() == 1) return text == pattern;
  if (!text.starts_with(parts.front())) return false;
  text.remove_prefix(parts.front().size());
  for (size_t i = 1; i + 1 < parts.size(); ++i) {
    const size_t at = text.find(parts[i]);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + parts[i].size());
  }
  return text.ends_with(parts.back());
}

std::string FormatInterval(Duration interval) {
  const std::int64_t seconds = std::chrono::ceil<Seconds>(interval).count();
  for (const auto& [unit, length] : {std::pair('d', 86400), {'h', 3600}, {'m', 60}}) {
    if (seconds % length == 0) return fmt::format("{}{}", seconds / length, unit);
  }
  return fmt::format("{}s", seconds);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Result<Query> Whole() {
    for (bool is_alternative = false; query_.terms.empty() || (is_alternative = Take("||")) || Take("&&");) {
      if (query_.terms.size() == Query::kMaxTerms)
        return Fail("it joins over {} conditions, which is the limit", Query::kMaxTerms);
      const bool is_bracketed = Take("(");
      QueryTerm term = BERTH_TRY(Term());
      if (is_bracketed && !Take(")"))
        return Expected("\")\"; brackets may hold only one condition, and && binds tighter than ||");
      term.begins_alternative = is_alternative;
      query_.terms.push_back(std::move(term));
    }
    if (!Trim(rest_).empty()) return Expected("&&, || or its end");
    return std::move(query_);
  }

 private:
  [[nodiscard]] tl::unexpected<Error> Expected(std::string_view what) const {
    return Fail("at {}, the query needs {}", Trim(rest_).empty() ? "its end" : Quoted(Trim(rest_)), what);
  }

  bool Take(std::string_view token) {
    rest_ = Trim(rest_);
    const bool is_there = rest_.starts_with(token);
    if (is_there) rest_.remove_prefix(token.size());
    return is_there;
  }

  std::string Word() {
    rest_ = Trim(rest_);
    std::string word(rest_.begin(),
                     std::ranges::find_if_not(rest_, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }));
    rest_.remove_prefix(word.size());
    return word;
  }

  // Reads a word and returns its index in `names`. `slips` maps wrong names seen in articles to the right ones.
  template <class Names>
  Result<size_t> Name(const char* what, const Names& names, const StringMap& slips) {
    std::string word = Word();
    if (const auto slip = slips.find(word); slip != slips.end()) {
      if (word != "avg")
        query_.warnings.push_back(
            fmt::format("OCI has no {} {}, so it is read as {}; write that", what, word, slip->second));
      word = slip->second;
    }
    const Strings all(names.begin(), names.end());
    if (Contains(all, word)) return std::ranges::find(all, word) - all.begin();
    if (word.empty()) return Expected(fmt::format("a {}, such as {}", what, all.front()));
    return Fail("there is no {} {}{}", what, Quoted(word), DidYouMean(word, all, "; use one of " + Join(all, ", ")));
  }

  Result<std::string_view> Dimension() {
    return kDimensionNames[BERTH_TRY(Name("dimension", kDimensionNames, {{"instanceId", "resourceId"}}))];
  }

  Result<double> Number() {
    rest_ = Trim(rest_);
    double number = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (error != std::errc() || !(std::abs(number) <= std::numeric_limits<float>::max())) return Expected("a number");
    rest_.remove_prefix(end - rest_.begin());
    return number;
  }

  Result<Duration> Period(Duration longest) {
    const std::string word = Word();
    auto period = ParseDuration(word);
    if (period && *period >= Seconds(1) && *period <= longest) return period;
    return Fail("the period {} is not from 1s to {}; write it as 5m", Quoted(word), FormatInterval(longest));
  }

  Result<QueryFilter> Filter() {
    QueryFilter filter{BERTH_TRY(Dimension())};
    for (const char* sign : {"=~", "!~", "!=", "="}) {
      if (filter.sign.empty() && Take(sign)) filter.sign = sign;
    }
    if (filter.sign.empty()) return Expected("=, !=, =~ or !~");
    const char quote = Take("\"") ? '"' : Take("'") ? '\'' : '\0';
    const size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) return Expected("a value between double quotes");
    filter.value = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    if (quote == '\'')
      query_.warnings.push_back(
          fmt::format("'{0}' is in single quotes, and OCI documents only double ones; write \"{0}\"", filter.value));
    if (filter.value.find('"') != std::string::npos) return Fail("a value cannot hold a double quote");
    return filter;
  }

  Status Grouping() {
    std::optional<std::vector<std::string_view>> grouping;
    if (Take("grouping()")) grouping.emplace();
    if (!grouping && Take("groupBy(")) {
      for (grouping.emplace(); grouping->empty() || Take(",");) grouping->push_back(BERTH_TRY(Dimension()));
      if (!Take(")")) return Expected("\")\"");
    }
    if (grouping && !Take(".")) return Expected("a statistic, such as .mean()");
    if (!query_.terms.empty() && grouping != query_.grouping)
      return Fail("its conditions are grouped differently; give all the same grouping");
    query_.grouping = std::move(grouping);
    return {};
  }

  Status Predicate(QueryTerm& term) {
    const auto sign =
        std::ranges::find_if(kTestSigns.rbegin(), kTestSigns.rend(), [&](std::string_view each) { return Take(each); });
    if (sign == kTestSigns.rend()) {
      if (term.statistic == Statistic::kAbsent) return {};
      return Expected(rest_.find_first_of("+-*/%") == 0
                          ? "a comparison; berth does no arithmetic, so change the bound instead"
                          : "a comparison, such as < 20");
    }
    term.test = static_cast<Test>(kTestSigns.rend() - sign - 1);
    const bool is_range = term.test >= Test::kWithin;
    if (is_range && !Take("(")) return Expected("a range, such as (20, 80)");
    term.bound = static_cast<float>(BERTH_TRY(Number()));
    if (!is_range) return {};
    if (!Take(",")) return Expected("\",\" and the upper bound");
    term.upper_bound = static_cast<float>(BERTH_TRY(Number()));
    if (term.upper_bound < term.bound) return Fail("the range ends before it begins; swap its bounds");
    return Take(")") ? Status() : Expected("\")\"");
  }

  Result<QueryTerm> Term() {
    constexpr std::chrono::hours kUsualAbsence(2);
    QueryTerm term{
        static_cast<Metric>(BERTH_TRY(Name("metric", kMetricNames, {{"GpuMemoryUsage", "GpuMemoryUtilization"}})))};
    if (!Take("[")) return Expected("an interval, such as [5m]");
    term.interval = BERTH_TRY(Period(std::chrono::days(1)));
    if (!Take("]")) return Expected("\"]\"");
    if (Take("{") && !Take("}")) {
      while (term.filters.empty() || Take(",")) term.filters.push_back(BERTH_TRY(Filter()));
      if (!Take("}")) return Expected("\",\" or \"}\"");
    }
    if (!Take(".")) return Expected("a statistic, such as .mean()");
    BERTH_TRY(Grouping());
    term.statistic = static_cast<Statistic>(BERTH_TRY(Name("statistic", kStatisticNames, {{"avg", "mean"}})));
    if (!Take("(")) return Expected("\"()\"");
    if (term.statistic == Statistic::kPercentile) {
      term.argument = BERTH_TRY(Number());
      if (term.argument <= 0 || term.argument >= 1)
        return Fail("a percentile is between 0 and 1; write the 90th as 0.9");
    } else if (term.statistic == Statistic::kAbsent) {
      const Duration period = Trim(rest_).starts_with(')') ? kUsualAbsence : BERTH_TRY(Period(std::chrono::days(3)));
      term.argument = SecondsIn(period);
    }
    if (!Take(")")) return Expected("\")\"");
    BERTH_TRY(Predicate(term));
    return term;
  }

  std::string_view rest_;
  Query query_;
};

std::string FormatTerm(const QueryTerm& term, const std::string& grouping) {
  Strings filters;
  for (const auto& [dimension, sign, value] : term.filters)
    filters.push_back(fmt::format("{} {} \"{}\"", dimension, sign, value));
  const bool is_absence = term.statistic == Statistic::kAbsent;
  const std::string argument = is_absence          ? FormatInterval(Seconds(std::lround(term.argument)))
                               : term.argument > 0 ? fmt::format("{}", term.argument)
                                                   : "";
  const std::string bounds = term.test >= Test::kWithin ? fmt::format("({}, {})", term.bound, term.upper_bound)
                                                        : fmt::format("{}", term.bound);
  const bool is_implied = is_absence && term.test == Test::kEqual && term.bound == 1;
  return fmt::format("{}[{}]{}{}.{}({}){}", kMetricNames[static_cast<size_t>(term.metric)],
                     FormatInterval(term.interval), filters.empty() ? "" : "{" + Join(filters, ", ") + "}", grouping,
                     kStatisticNames[static_cast<size_t>(term.statistic)], argument,
                     is_implied ? "" : fmt::format(" {} {}", kTestSigns[static_cast<size_t>(term.test)], bounds));
}

}  // namespace

bool QueryFilter::Passes(const Dimensions& dimensions) const {
  const bool is_pattern = sign.ends_with('~');
  const Strings patterns = is_pattern ? Split(value, '|') : Strings{};
  bool has_it = false;
  bool matches = false;
  for (const auto& [name, text] : dimensions) {
    if (name != dimension) continue;
    has_it = true;
    matches |= is_pattern ? std::ranges::any_of(
                                patterns, [&own = text](const std::string& pattern) { return Resembles(own, pattern); })
                          : text == value;
  }
  return (has_it ? matches : value.empty()) != sign.starts_with('!');
}

bool QueryTerm::Holds(float value) const {
  switch (test) {
    case Test::kBelow:
      return value < bound;
    case Test::kAtMost:
      return value <= bound;
    case Test::kAbove:
      return value > bound;
    case Test::kAtLeast:
      return value >= bound;
    case Test::kEqual:
      return value == bound;
    case Test::kUnequal:
      return value != bound;
    default:
      return (value >= bound && value <= upper_bound) == (test == Test::kWithin);
  }
}

Result<Query> ParseQuery(std::string_view text) { return Parser(text).Whole(); }

std::string FormatQuery(const Query& query) {
  const std::string grouping =
      !query.grouping ? ""
      : query.grouping->empty()
          ? ".grouping()"
          : fmt::format(".groupBy({})", Join({query.grouping->begin(), query.grouping->end()}, ", "));
  std::string text;
  for (const QueryTerm& term : query.terms)
    text.append(text.empty() ? "" : term.begins_alternative ? " || " : " && ").append(FormatTerm(term, grouping));
  return text;
}

}  // namespace berth::alarms
