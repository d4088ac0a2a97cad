#include "pipelines/compiled/condition.h"

#include <cmath>
#include <utility>

#include "base/comparison.h"
#include "model/queue.h"
#include "pipelines/compiled/values.h"

namespace berth::pipelines {
namespace {

std::optional<double> NumberIn(const Value& value) {
  if (value.type() == Value::Type::kNumber) return ParseNumber(value.text());
  if (value.text() == "NaN") return NAN;
  if (value.text() != "Infinity" && value.text() != "-Infinity") return std::nullopt;
  return value.text().starts_with('-') ? -INFINITY : INFINITY;
}

Result<Datum> Compare(const Value& left, std::string_view sign, const Value& right) {
  std::partial_ordering order = std::partial_ordering::unordered;
  const bool are_alike = left.type() == right.type();
  if (const auto [x, y] = std::pair(NumberIn(left), NumberIn(right));
      x && y && (!are_alike || left.type() == Value::Type::kNumber)) {
    const auto [a, b] = std::pair(ParseInt(left.text()), ParseInt(right.text()));
    order = a && b ? *a <=> *b : *x <=> *y;
  } else if (are_alike && left.type() == Value::Type::kString) {
    order = left.text() <=> right.text();
  } else if (sign == "==" || sign == "!=") {
    return Known((left == right) == (sign == "=="));
  } else {
    return Fail("it cannot be told whether {} {} {}", Quoted(TextOf(left)), sign, Quoted(TextOf(right)));
  }
  return Known(Satisfies(order, sign));
}

Result<bool> TruthOf(const Value& value) {
  if (value.type() != Value::Type::kBool) return Fail("{} is neither true nor false", Quoted(TextOf(value)));
  return value.IsTrue();
}

class Evaluator {
 public:
  Evaluator(std::string_view text, const Data& parameters) : rest_(text), parameters_(parameters) {}

  Result<Datum> Whole() {
    Datum value = BERTH_TRY(Chain("||"));
    if (!Trim(rest_).empty()) return Unreadable();
    return value;
  }

 private:
  [[nodiscard]] tl::unexpected<Error> Unreadable() const {
    return Fail("berth cannot read it from {}; it takes comparisons, !, &&, || and int()",
                Trim(rest_).empty() ? "its end" : Quoted(Trim(rest_)));
  }

  bool Take(std::string_view token) {
    rest_ = Trim(rest_);
    const bool is_there = rest_.starts_with(token);
    if (is_there) rest_.remove_prefix(token.size());
    return is_there;
  }

  Result<Datum> Chain(std::string_view sign) {
    const bool is_or = sign == "||";
    Datum left = BERTH_TRY(is_or ? Chain("&&") : Comparison());
    while (Take(sign)) {
      // Short-circuits: an operand that cannot change the result is parsed, but its parameters are not read.
      const bool is_settled = left && BERTH_TRY(TruthOf(*left)) == is_or;
      const bool was_idle = std::exchange(idle_, idle_ || is_settled);
      const Datum right = BERTH_TRY(is_or ? Chain("&&") : Comparison());
      idle_ = was_idle;
      if (!is_settled) left = left && right ? Known(BERTH_TRY(TruthOf(*right))) : nullptr;
    }
    return left;
  }

  Result<Datum> Comparison() {
    Datum left = BERTH_TRY(Operand());
    for (const std::string_view sign : {"==", "!=", "<=", ">=", "<", ">"}) {
      if (!Take(sign)) continue;
      const Datum right = BERTH_TRY(Operand());
      return left && right ? Compare(*left, sign, *right) : Datum();
    }
    return left;
  }

  Result<Datum> Operand() {
    constexpr int kDeepest = 50;
    if (++depth_ > kDeepest) return Fail("it is nested over {} deep, which is the limit", kDeepest);
    Result<Datum> value = ReadOperand();
    --depth_;
    return value;
  }

  Result<Datum> ReadOperand() {
    if (Take("!")) {
      const Datum value = BERTH_TRY(Operand());
      return value ? Known(!BERTH_TRY(TruthOf(*value))) : nullptr;
    }
    for (const std::string_view call : {"(", "int(", "double(", "string("}) {
      if (Take(call)) return Call(call);
    }
    if (Take("inputs.parameter_values[")) {
      const std::string name = BERTH_TRY(String());
      if (!Take("]")) return Unreadable();
      if (parameters_.contains(name)) return idle_ ? nullptr : parameters_.at(name);
      return Fail("the task has no input parameter {}{}", Quoted(name), DidYouMean(name, KeysOf(parameters_)));
    }
    if (Take("true")) return Known(true);
    if (Take("false")) return Known(false);
    if (Take("null")) return Known(Value());
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789.eE+-"));
    if (!ParseNumber(digits)) return Known(BERTH_TRY(String()));
    rest_.remove_prefix(digits.size());
    return Known(BERTH_TRY(Coerce(digits, "NUMBER_DOUBLE")));
  }

  Result<Datum> Call(std::string_view call) {
    Datum value = BERTH_TRY(Chain("||"));
    if (!Take(")")) return Unreadable();
    if (!value || call == "(") return value;
    if (call == "string(") return Known(TextOf(*value));
    Value number = BERTH_TRY(Coerce(*value, "NUMBER_DOUBLE"));
    const auto real = ParseNumber(number.text());
    if (call == "double(" || !real || ParseInt(number.text())) return Known(std::move(number));
    return Known(Value::Number(fmt::format("{}", std::trunc(*real))));
  }

  Result<std::string> String() {
    const char quote = Take("'") ? '\'' : Take("\"") ? '"' : '\0';
    std::string text;
    for (size_t i = 0; quote != '\0' && i < rest_.size(); ++i) {
      if (rest_[i] == quote) {
        rest_.remove_prefix(i + 1);
        return text;
      }
      const bool is_escape = rest_[i] == '\\' && i + 1 < rest_.size();
      const char c = rest_[is_escape ? ++i : i];
      text += is_escape && c == 'n' ? '\n' : is_escape && c == 't' ? '\t' : c;
    }
    return Unreadable();
  }

  std::string_view rest_;
  const Data& parameters_;
  int depth_ = 0;
  bool idle_ = false;
};

}  // namespace

Result<std::optional<bool>> EvaluateCondition(std::string_view condition, const Data& parameters) {
  const Datum value = BERTH_TRY(Evaluator(condition, parameters).Whole());
  if (!value) return std::nullopt;
  return BERTH_TRY(TruthOf(*value));
}

}  // namespace berth::pipelines
