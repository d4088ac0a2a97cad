#include "pipelines/compiled/condition.h"

#include <cmath>

#include "cel/program.h"
#include "model/queue.h"

namespace berth::pipelines {
namespace {

// JSON has no number for NaN and the infinities, so a parameter has them as text. It stays text if the condition
// compares it with such text.
cel::Value ToCel(const Value& value, std::string_view condition) {
  const std::string& text = value.text();
  if (value.type() == Value::Type::kBool) return {value.IsTrue()};
  if (value.type() == Value::Type::kNumber)
    return ParseInt(text) ? cel::Value{*ParseInt(text)} : cel::Value{ParseNumber(text).value_or(NAN)};
  if (Contains({"NaN", "Infinity", "-Infinity"}, text) && condition.find(text) == std::string_view::npos)
    return {std::strtod(text.c_str(), nullptr)};
  if (value.type() == Value::Type::kString) return {text};
  cel::List list;
  cel::Map map;
  for (const Value& item : value.items()) list.push_back(ToCel(item, condition));
  for (size_t i = 0; i < value.keys().size(); ++i) map.members[value.keys()[i].name] = list[i];
  if (value.is_null()) return {};
  return value.is_map() ? cel::Value::Of(std::move(map)) : cel::Value::Of(std::move(list));
}

}  // namespace

Result<std::optional<bool>> EvaluateCondition(std::string_view condition, const Data& parameters) {
  const cel::Program program = BERTH_TRY(cel::Program::Compile(condition, "inputs"));
  cel::Map values;
  for (const Strings& path : program.paths()) {
    if (path.size() < 2 || path[0] != "parameter_values")
      return Fail("berth cannot read it; name a parameter as inputs.parameter_values['NAME']");
    const auto found = parameters.find(path[1]);
    if (found == parameters.end())
      return Fail("the task has no input parameter {}{}", Quoted(path[1]), DidYouMean(path[1], KeysOf(parameters)));
    values.members[path[1]] = found->second ? ToCel(*found->second, condition) : cel::Value{cel::Unknown{}};
  }
  cel::Budget budget;
  const auto result =
      program.Test(cel::Value::Of(cel::Map{{{"parameter_values", cel::Value::Of(std::move(values))}}}), budget);
  return result ? result : Fail("{}", result.error().message);  // A missing key is a mistake in the file.
}

}  // namespace berth::pipelines
