#include "cel/functions.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/comparison.h"
#include "model/quantity.h"

namespace berth::cel {
namespace {

using Arguments = std::span<const Value>;
// Nothing if the function does not take arguments of these types.
using Outcome = Result<std::optional<Value>>;

Result<bool> AreEqual(const Value& a, const Value& b, Budget& budget) {
  BERTH_TRY(budget.Spend(1 + (a.As<std::string>() != nullptr ? a.As<std::string>()->size() / 10 : 0)));
  if (const auto order = Compare(a, b)) return std::is_eq(*order);
  if (a.data.index() != b.data.index()) return false;
  if (const auto* maybe = a.As<Optional>()) {
    const auto& other = b.As<Optional>()->value;
    return maybe->value && other ? AreEqual(*maybe->value, *other, budget) : maybe->value == other;
  }
  if (const List* list = a.list()) {
    bool equal = list->size() == b.list()->size();
    for (size_t i = 0; equal && i < list->size(); ++i) equal = BERTH_TRY(AreEqual((*list)[i], (*b.list())[i], budget));
    return equal;
  }
  if (a.map() == nullptr) return true;
  for (const auto& [key, member] : a.map()->members) {
    const auto other = b.map()->members.find(key);
    if (other == b.map()->members.end() || !BERTH_TRY(AreEqual(member, other->second, budget))) return false;
  }
  return a.map()->members.size() == b.map()->members.size();
}

Outcome Relate(std::string_view name, Arguments of, Budget& budget) {
  if (name == "==" || name == "!=") return Value{BERTH_TRY(AreEqual(of[0], of[1], budget)) == (name == "==")};
  const bool needs_method = of[0].As<Quantity>() != nullptr || of[0].As<Semver>() != nullptr;
  const auto order = Compare(of[0], of[1]);
  if (name.front() == '<' || name.front() == '>') {
    if (needs_method) return Fail("a {} has no {}; write a.compareTo(b) {} 0", of[0].type_name(), name, name);
    return order ? Outcome(Value{Satisfies(*order, name)}) : std::nullopt;
  }
  if (!order || !needs_method) return std::nullopt;
  if (name == "compareTo") return Value{std::int64_t{std::is_gt(*order) ? 1 : std::is_lt(*order) ? -1 : 0}};
  return Value{name == "isGreaterThan" ? std::is_gt(*order) : std::is_lt(*order)};
}

Outcome IsIn(std::string_view /*name*/, Arguments of, Budget& budget) {
  if (const Map* map = of[1].map())
    return Value{of[0].As<std::string>() != nullptr && map->members.contains(*of[0].As<std::string>())};
  if (of[1].list() == nullptr) return std::nullopt;
  for (const Value& item : *of[1].list()) {
    if (BERTH_TRY(AreEqual(of[0], item, budget))) return Value{true};
  }
  return Value{false};
}

template <class Number>
Number Apply(char sign, Number a, Number b) {
  return sign == '+' ? a + b : sign == '-' ? a - b : sign == '*' ? a * b : a / b;
}

Outcome Calculate(std::string_view name, Arguments of, Budget& budget) {
  const char sign = name.front();
  if (of[0].data.index() != of[1].data.index()) return std::nullopt;
  if (const auto* whole = of[0].As<std::int64_t>()) {
    const Total other = *of[1].As<std::int64_t>();
    if (other == 0 && (sign == '/' || sign == '%')) return Fail("division by zero");
    const Total result = sign == '%' ? *whole % other : Apply<Total>(sign, *whole, other);
    if (result != static_cast<std::int64_t>(result)) return Fail("integer overflow");
    return Value{static_cast<std::int64_t>(result)};
  }
  if (const auto* real = of[0].As<double>(); real != nullptr && sign != '%')
    return Value{Apply(sign, *real, *of[1].As<double>())};
  if (sign != '+') return std::nullopt;
  if (const auto* text = of[0].As<std::string>()) return Value{*text + *of[1].As<std::string>()};
  if (of[0].list() == nullptr) return std::nullopt;
  List both;
  for (const Value& list : of) {
    for (const Value& item : *list.list()) {
      BERTH_TRY(budget.Spend(1 + (item.As<std::string>() != nullptr ? item.As<std::string>()->size() / 10 : 0)));
      both.push_back(item);
    }
  }
  return Value::Of(std::move(both));
}

Outcome Negate(std::string_view name, Arguments of, Budget& budget) {
  if (name == "!") return of[0].As<bool>() != nullptr ? Outcome(Value{!*of[0].As<bool>()}) : std::nullopt;
  if (const auto* real = of[0].As<double>()) return Value{-*real};
  return Calculate("-", std::array{Value{std::int64_t{0}}, of[0]}, budget);
}

Outcome Size(std::string_view /*name*/, Arguments of, Budget& /*budget*/) {
  if (const auto* text = of[0].As<std::string>())
    return Value{std::int64_t{std::ranges::count_if(*text, [](char c) { return (c & 0xc0) != 0x80; })}};
  if (of[0].list() != nullptr) return Value{std::int64_t{std::ssize(*of[0].list())}};
  return of[0].map() != nullptr ? Outcome(Value{std::int64_t{std::ssize(of[0].map()->members)}}) : std::nullopt;
}

Outcome Match(const std::string& text, const std::string& pattern, Budget& budget) {
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(1 << 20);
  const RE2 compiled(pattern, options);
  // A pattern that is too large has taken as long as the largest that is not.
  const size_t size = compiled.ok() ? compiled.ProgramSize() : 100'000;
  BERTH_TRY(budget.Spend(100 + size * (4 + text.size() / 10)));
  if (!compiled.ok()) return Fail("{} is no regular expression: {}", Quoted(pattern), Quoted(compiled.error()));
  return Value{RE2::PartialMatch(text, compiled)};
}

Outcome OnText(std::string_view name, Arguments of, Budget& budget) {
  if (std::ranges::any_of(of, [](const Value& each) { return each.As<std::string>() == nullptr; })) return std::nullopt;
  std::string text = *of[0].As<std::string>();
  const std::string& other = *of.back().As<std::string>();
  if (name == "matches") return Match(text, other, budget);
  if (name == "startsWith") return Value{text.starts_with(other)};
  if (name == "endsWith") return Value{text.ends_with(other)};
  if (name == "contains") return Value{memmem(text.data(), text.size(), other.data(), other.size()) != nullptr};
  if (name == "lowerAscii") return Value{Lower(text)};
  if (name == "trim") return Value{std::string(Trim(text))};
  if (name == "quantity") return Value{BERTH_TRY(ParseQuantity(text))};
  if (name == "isQuantity") return Value{ParseQuantity(text).has_value()};
  if (name == "semver") return Value{BERTH_TRY(ParseSemver(text))};
  if (name == "isSemver") return Value{ParseSemver(text).has_value()};
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return Value{std::move(text)};
}

Outcome OnQuantity(std::string_view name, Arguments of, Budget& /*budget*/) {
  const auto* amount = of[0].As<Quantity>();
  if (amount == nullptr) return std::nullopt;
  const bool is_integer = amount->milli % kMilli == 0 && Saturate(amount->milli / kMilli) == amount->milli / kMilli;
  if (name == "isInteger") return Value{is_integer};
  if (name == "asApproximateFloat") return Value{static_cast<double>(amount->milli) / kMilli};
  return is_integer ? Outcome(Value{Saturate(amount->milli / kMilli)}) : Fail("the quantity is no integer");
}

Outcome OnSemver(std::string_view name, Arguments of, Budget& /*budget*/) {
  const auto* version = of[0].As<Semver>();
  if (version == nullptr) return std::nullopt;
  return Value{name == "major" ? version->major : name == "minor" ? version->minor : version->patch};
}

Outcome OnOptional(std::string_view name, Arguments of, Budget& /*budget*/) {
  const auto* maybe = of[0].As<Optional>();
  if (maybe == nullptr) return std::nullopt;
  if (name == "hasValue") return Value{maybe->value != nullptr};
  if (maybe->value) return *maybe->value;
  return name == "orValue" ? Outcome(of[1]) : Fail("the optional has no value");
}

Outcome Convert(std::string_view name, Arguments of, Budget& /*budget*/) {
  if (name == "dyn" || name == of[0].type_name()) return of[0];
  const auto* whole = of[0].As<std::int64_t>();
  std::optional<double> real;
  if (of[0].As<double>() != nullptr) real = *of[0].As<double>();
  if (name == "string") {
    if (const auto* flag = of[0].As<bool>()) return Value{std::string(*flag ? "true" : "false")};
    if (whole != nullptr) return Value{std::to_string(*whole)};
    return real ? Outcome(Value{fmt::format("{}", *real)}) : std::nullopt;
  }
  if (whole != nullptr) return Value{static_cast<double>(*whole)};
  if (const auto* text = of[0].As<std::string>()) {
    if (const auto exact = ParseInt(*text); exact && name == "int") return Value{*exact};
    real = ParseNumber(*text);
    if (!real) return Fail("{} is no number", Quoted(*text));
  }
  if (!real) return std::nullopt;
  if (name == "double") return Value{*real};
  return std::abs(*real) < 0x1p63 ? Outcome(Value{static_cast<std::int64_t>(*real)}) : Fail("integer overflow");
}

struct Function {
  size_t arguments;
  Outcome (*call)(std::string_view name, Arguments of, Budget& budget);
};

const std::map<std::string, Function, std::less<>>& Functions() {
  static const auto kFunctions = [] {
    std::map<std::string, Function, std::less<>> all;
    for (const auto& [names, function] : std::initializer_list<std::pair<const char*, Function>>{
             {"== != < <= > >= compareTo isGreaterThan isLessThan", {2, Relate}},
             {"in", {2, IsIn}},
             {"+ - * / %", {2, Calculate}},
             {"! -_", {1, Negate}},
             {"size", {1, Size}},
             {"matches startsWith endsWith contains", {2, OnText}},
             {"lowerAscii upperAscii trim quantity isQuantity semver isSemver", {1, OnText}},
             {"isInteger asInteger asApproximateFloat", {1, OnQuantity}},
             {"major minor patch", {1, OnSemver}},
             {"hasValue value", {1, OnOptional}},
             {"orValue", {2, OnOptional}},
             {"int double string dyn", {1, Convert}}}) {
      for (const std::string& name : Words(names)) all.emplace(name, function);
    }
    return all;
  }();
  return kFunctions;
}

}  // namespace

Status CheckFunction(std::string_view name, size_t arguments) {
  const auto found = Functions().find(name);
  if (found == Functions().end()) {
    Strings names;
    for (const auto& [known, function] : Functions()) names.push_back(known);
    return Fail("berth does not honour the function {}{}", Quoted(name), DidYouMean(name, names));
  }
  if (found->second.arguments == arguments) return {};
  return Fail("berth does not honour {}() on {}", name, Count(static_cast<std::int64_t>(arguments), "value"));
}

Result<Value> Call(std::string_view name, std::span<const Value> arguments, Budget& budget) {
  if (auto result = BERTH_TRY(Functions().find(name)->second.call(name, arguments, budget))) return std::move(*result);
  Strings types;
  for (const Value& each : arguments) types.emplace_back(each.type_name());
  return Fail("{} does not take {}", name == "-_" ? "-" : name, Join(types, " and "));
}

}  // namespace berth::cel
