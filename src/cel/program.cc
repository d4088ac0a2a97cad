#include "cel/program.h"

#include <algorithm>

#include "cel/functions.h"
#include "cel/syntax.h"

namespace berth::cel {
namespace {

using Type = Expression::Type;

bool IsUnknown(const Value& value) { return value.As<Unknown>() != nullptr; }

Result<bool> TruthOf(const Value& value) {
  if (const auto* flag = value.As<bool>()) return *flag;
  return Fail("a value of type {} is neither true nor false", value.type_name());
}

// Combines the operands of && or ||. One that is `decisive` settles the result, whatever errors the others give.
class Junction {
 public:
  explicit Junction(bool decisive) : decisive_(decisive), result_(Value{!decisive}) {}

  // Returns whether the result is settled.
  bool Add(const Result<Value>& operand) {
    if (operand && IsUnknown(*operand)) {
      result_ = *operand;
      return false;
    }
    const Result<bool> truth = operand.and_then(TruthOf);
    if (truth == decisive_) result_ = Value{decisive_};
    if (!truth && result_ && !IsUnknown(*result_)) result_ = tl::unexpected(truth.error());
    return truth == decisive_;
  }

  [[nodiscard]] const Result<Value>& result() const { return result_; }

 private:
  bool decisive_;
  Result<Value> result_;
};

Result<Value> Index(Type type, const Value& from, const Value& key) {
  if (const auto* maybe = from.As<Optional>()) {
    if (maybe->value) return Index(type == Type::kHas ? type : Type::kOptionalIndex, *maybe->value, key);
    return type == Type::kHas ? Value{false} : from;
  }
  static const Value kEmpty = Value::Of(Map{});
  const Value* found = nullptr;
  const auto* name = key.As<std::string>();
  const auto* place = key.As<std::int64_t>();
  if (const Map* map = from.map(); map != nullptr && name != nullptr) {
    const auto member = map->members.find(*name);
    found = member != map->members.end() ? &member->second : map->defaults_to_empty ? &kEmpty : nullptr;
  } else if (from.list() != nullptr && place != nullptr) {
    found = *place >= 0 && *place < std::ssize(*from.list()) ? &(*from.list())[*place] : nullptr;
  } else {
    return Fail("a value of type {} has no {}", from.type_name(), name != nullptr ? Quoted(*name) : "such index");
  }
  if (type == Type::kHas) return Value{found != nullptr};
  if (type == Type::kOptionalIndex)
    return Value{Optional{found != nullptr ? std::make_shared<Value>(*found) : nullptr}};
  if (found != nullptr) return *found;
  return name != nullptr ? Fail(ErrorCode::kNotFound, "no such key: {}", Quoted(*name))
                         : Fail("the list has no index {}", *place);
}

class Evaluator {
 public:
  Evaluator(std::string_view variable, const Value& input, Budget& budget)
      : variables_{{variable, input}}, budget_(budget) {}

  Result<Value> Evaluate(const Expression& node) {
    BERTH_TRY(budget_.Spend(1));
    Result<Value> result = Reduce(node);
    BERTH_TRY(
        budget_.Spend(result && result->As<std::string>() != nullptr ? result->As<std::string>()->size() / 10 : 0));
    return result;
  }

 private:
  Result<Value> Reduce(const Expression& node) {
    if (node.type == Type::kLiteral) return node.literal;
    if (node.type == Type::kVariable) {
      return std::find_if(variables_.rbegin(), variables_.rend(),
                          [&](const auto& each) { return each.first == node.name; })
          ->second;
    }
    if (node.type == Type::kAnd || node.type == Type::kOr) {
      Junction junction(node.type == Type::kOr);
      for (size_t i = 0; i < node.operands.size() && !budget_.is_spent() && !junction.Add(Evaluate(node.operands[i]));)
        ++i;
      return junction.result();
    }
    if (node.type == Type::kBind) return EvaluateBody(node, BERTH_TRY(Evaluate(node.operands[0])));
    if (node.type == Type::kConditional || node.type == Type::kLoop) {
      Value first = BERTH_TRY(Evaluate(node.operands[0]));
      if (IsUnknown(first)) return first;
      return node.type == Type::kLoop ? Loop(node, first) : Evaluate(node.operands[BERTH_TRY(TruthOf(first)) ? 1 : 2]);
    }
    List operands;
    for (const Expression& operand : node.operands) operands.push_back(BERTH_TRY(Evaluate(operand)));
    if (std::ranges::any_of(operands, IsUnknown)) return Value{Unknown{}};
    if (node.type == Type::kList) return Value::Of(std::move(operands));
    if (node.type == Type::kCall) return Call(node.name, operands, budget_);
    if (node.type != Type::kMap) return Index(node.type, operands[0], operands[1]);
    Map map;
    for (size_t i = 0; i < operands.size(); i += 2) {
      if (operands[i].As<std::string>() == nullptr) return Fail("berth honours only maps whose keys are strings");
      map.members[*operands[i].As<std::string>()] = operands[i + 1];
    }
    return Value::Of(std::move(map));
  }

  Result<Value> EvaluateBody(const Expression& node, const Value& value) {
    BERTH_TRY(budget_.Spend(value.As<std::string>() != nullptr ? value.As<std::string>()->size() / 10 : 0));
    variables_.emplace_back(node.variable, value);
    Result<Value> result = Evaluate(node.operands[1]);
    variables_.pop_back();
    return result;
  }

  Result<Value> Loop(const Expression& node, const Value& range) {
    if (range.map() == nullptr && range.list() == nullptr)
      return Fail("{} does not take {}", node.name, range.type_name());
    List keys;
    if (const Map* map = range.map()) {
      for (const auto& [key, member] : map->members) {
        BERTH_TRY(budget_.Spend(1 + key.size() / 10));
        keys.push_back({key});
      }
    }
    const List& items = range.list() != nullptr ? *range.list() : keys;
    if (node.name == "all" || node.name == "exists") {
      Junction junction(node.name == "exists");
      for (size_t i = 0; i < items.size() && !budget_.is_spent() && !junction.Add(EvaluateBody(node, items[i]));) ++i;
      return junction.result();
    }
    List kept;
    for (const Value& item : items) {
      Value result = BERTH_TRY(EvaluateBody(node, item));
      if (IsUnknown(result)) return result;
      if (node.name == "map" || BERTH_TRY(TruthOf(result))) kept.push_back(node.name == "map" ? result : item);
    }
    return node.name == "exists_one" ? Value{kept.size() == 1} : Value::Of(std::move(kept));
  }

  std::vector<std::pair<std::string_view, Value>> variables_;  // The innermost last.
  Budget& budget_;
};

// `keys` are those that are applied to the node's result, the last first.
void CollectPaths(const Expression& node, const std::string& variable, Strings keys, std::set<Strings>& paths) {
  if (node.type == Type::kVariable && node.name == variable) paths.emplace(keys.rbegin(), keys.rend());
  const bool is_index = node.type == Type::kIndex || node.type == Type::kOptionalIndex || node.type == Type::kHas;
  if (const auto* key = is_index ? node.operands[1].literal.As<std::string>() : nullptr) {
    keys.push_back(*key);
    return CollectPaths(node.operands[0], variable, std::move(keys), paths);
  }
  for (const Expression& operand : node.operands) CollectPaths(operand, variable, {}, paths);
}

}  // namespace

Result<Program> Program::Compile(std::string_view text, const std::string& variable) {
  constexpr size_t kMaxKibibytes = 64;
  if (text.size() > kMaxKibibytes << 10) return Fail("it is over {} KiB long, which is the limit", kMaxKibibytes);
  Program program;
  program.root_ = std::make_shared<const Expression>(BERTH_TRY(Parse(text, {variable})));
  program.variable_ = variable;
  CollectPaths(*program.root_, variable, {}, program.paths_);
  return program;
}

Result<Value> Program::Evaluate(const Value& input, Budget& budget) const {
  return Evaluator(variable_, input, budget).Evaluate(*root_);
}

Result<std::optional<bool>> Program::Test(const Value& input, Budget& budget) const {
  const Value result = BERTH_TRY(Evaluate(input, budget));
  return IsUnknown(result) ? std::nullopt : std::optional(BERTH_TRY(TruthOf(result)));
}

}  // namespace berth::cel
