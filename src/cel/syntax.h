// The syntax tree of a CEL expression. Internal to this folder.
#pragma once

#include "cel/value.h"

namespace berth::cel {

struct Expression {
  enum class Type : std::uint8_t {
    kLiteral,
    kVariable,
    kList,
    kMap,            // The operands are keys and values in turn.
    kIndex,          // a[b], and a.b with a literal.
    kOptionalIndex,  // a[?b] and a.?b
    kHas,            // As kIndex.
    kAnd,
    kOr,
    kConditional,
    kCall,  // A function, a method with its receiver first, or an operator.
    kBind,  // Its operands are the variable's value and the result.
    kLoop,  // all, exists, exists_one, filter or map. Its operands are the range and the body.
  };

  Type type = Type::kLiteral;
  std::string name;      // Of the variable, the function or the loop.
  std::string variable;  // The one that a kBind or a kLoop defines.
  Value literal;
  std::vector<Expression> operands;
  int height = 1;
};

Result<Expression> Parse(std::string_view text, const Strings& variables);

}  // namespace berth::cel
