// A recursive descent over CEL's grammar.
#include <algorithm>
#include <charconv>

#include "cel/functions.h"
#include "cel/syntax.h"

namespace berth::cel {
namespace {

using enum Expression::Type;

constexpr int kMaxNesting = 50;
constexpr int kMaxHeight = 250;
constexpr std::string_view kNameLetters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

Expression Literal(Value value) { return {.literal = std::move(value)}; }

Result<Expression> Node(Expression::Type type, std::string name, std::vector<Expression> operands) {
  if (type == kCall) BERTH_TRY(CheckFunction(name, operands.size()));
  Expression node{.type = type, .name = std::move(name), .operands = std::move(operands)};
  for (const Expression& operand : node.operands) {
    node.height = std::max(node.height, operand.height + 1);
    if ((node.name.starts_with('<') || node.name.starts_with('>')) && operand.type == kCall &&
        (operand.name == "quantity" || operand.name == "semver"))
      return Fail("a {} has no {}; write a.compareTo(b) {} 0", operand.name, node.name, node.name);
  }
  if (node.height > kMaxHeight) return Fail("it chains over {} operations, which is the limit", kMaxHeight);
  return node;
}

template <class... Operands>
std::vector<Expression> Listed(Operands... operands) {
  std::vector<Expression> list;
  (list.push_back(std::move(operands)), ...);
  return list;
}

void AppendUtf8(std::uint32_t code, std::string& text) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : (0xff80U >> more) | (code >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

class Parser {
 public:
  Parser(std::string_view text, Strings variables) : rest_(text), variables_(std::move(variables)) {}

  Result<Expression> Whole() {
    Expression whole = BERTH_TRY(Nested());
    Skip();
    if (!rest_.empty()) return Unreadable();
    return whole;
  }

 private:
  [[nodiscard]] tl::unexpected<Error> Unreadable() const {
    return Fail("berth cannot read it from {}", rest_.empty() ? "its end" : Quoted(rest_));
  }

  // Skips white space and comments.
  void Skip() {
    for (rest_ = Trim(rest_); rest_.starts_with("//"); rest_ = Trim(rest_))
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
  }

  [[nodiscard]] std::string_view NextName() const { return rest_.substr(0, rest_.find_first_not_of(kNameLetters)); }

  bool Take(std::string_view token) {
    Skip();
    const bool is_there = token == "in" ? NextName() == token : rest_.starts_with(token);
    if (is_there) rest_.remove_prefix(token.size());
    return is_there;
  }

  Status Expect(std::string_view token) { return Take(token) ? Status() : Unreadable(); }

  Result<std::string> Name() {
    Skip();
    std::string name(NextName());
    if (name.empty() || std::isdigit(name.front()) != 0) return Unreadable();
    rest_.remove_prefix(name.size());
    return name;
  }

  Result<Expression> Nested() {
    if (++nesting_ > kMaxNesting) return Fail("it is nested over {} deep, which is the limit", kMaxNesting);
    Expression result = BERTH_TRY(Logical(kOr));
    if (Take("?")) {
      Expression then = BERTH_TRY(Logical(kOr));
      BERTH_TRY(Expect(":"));
      Expression otherwise = BERTH_TRY(Nested());
      result = BERTH_TRY(Node(kConditional, "", Listed(std::move(result), std::move(then), std::move(otherwise))));
    }
    --nesting_;
    return result;
  }

  Result<Expression> Logical(Expression::Type type) {
    std::vector<Expression> operands;
    do {
      operands.push_back(BERTH_TRY(type == kOr ? Logical(kAnd) : Binary(0)));
    } while (Take(type == kOr ? "||" : "&&"));
    if (operands.size() == 1) return std::move(operands.front());
    return Node(type, "", std::move(operands));
  }

  Result<Expression> Binary(size_t level) {
    static const std::vector<Strings> kSigns{Words("== != <= >= < > in"), Words("+ -"), Words("* / %")};
    if (level == kSigns.size()) return Unary();
    Expression left = BERTH_TRY(Binary(level + 1));
    while (true) {
      const auto sign = std::ranges::find_if(kSigns[level], [&](const std::string& each) { return Take(each); });
      if (sign == kSigns[level].end()) return left;
      Expression right = BERTH_TRY(Binary(level + 1));
      left = BERTH_TRY(Node(kCall, *sign, Listed(std::move(left), std::move(right))));
    }
  }

  Result<Expression> Unary() {
    Strings signs;
    for (Skip(); rest_.starts_with('!') || (rest_.starts_with('-') && !IsAtNumber()); Skip()) {
      signs.emplace_back(rest_.starts_with('!') ? "!" : "-_");
      rest_.remove_prefix(1);
    }
    Expression operand = BERTH_TRY(Members(BERTH_TRY(Primary())));
    for (; !signs.empty(); signs.pop_back()) operand = BERTH_TRY(Node(kCall, signs.back(), Listed(std::move(operand))));
    return operand;
  }

  Result<Expression> Members(Expression of) {
    for (bool is_index = false; (is_index = Take("[")) || Take(".");) {
      const Expression::Type type = Take("?") ? kOptionalIndex : kIndex;
      const std::string name = is_index ? "" : BERTH_TRY(Name());
      if (!is_index && type == kIndex && Take("(")) {
        of = BERTH_TRY(Method(name, std::move(of)));
        continue;
      }
      Expression key = is_index ? BERTH_TRY(Nested()) : Literal({name});
      if (is_index) BERTH_TRY(Expect("]"));
      of = BERTH_TRY(Node(type, "", Listed(std::move(of), std::move(key))));
    }
    return of;
  }

  Result<Expression> Method(const std::string& name, Expression receiver) {
    if (!Contains({"all", "exists", "exists_one", "filter", "map"}, name))
      return Node(kCall, name, BERTH_TRY(Items(")", Listed(std::move(receiver)))));
    const std::string variable = BERTH_TRY(Name());
    return Scoped(kLoop, name, variable, std::move(receiver));
  }

  // Reads ", BODY)", in which `variable` is defined.
  Result<Expression> Scoped(Expression::Type type, const std::string& name, const std::string& variable,
                            Expression first) {
    BERTH_TRY(Expect(","));
    variables_.push_back(variable);
    Expression body = BERTH_TRY(Nested());
    variables_.pop_back();
    BERTH_TRY(Expect(")"));
    Expression node = BERTH_TRY(Node(type, name, Listed(std::move(first), std::move(body))));
    node.variable = variable;
    return node;
  }

  Result<std::vector<Expression>> Items(std::string_view end, std::vector<Expression> items = {}) {
    while (!Take(end)) {
      items.push_back(BERTH_TRY(Nested()));
      if (end == "}") {
        BERTH_TRY(Expect(":"));
        items.push_back(BERTH_TRY(Nested()));
      }
      if (Take(",")) continue;
      BERTH_TRY(Expect(end));
      break;
    }
    return items;
  }

  Result<Expression> Primary() {
    if (Take("(")) {
      Expression inner = BERTH_TRY(Nested());
      BERTH_TRY(Expect(")"));
      return inner;
    }
    if (Take("[")) return Node(kList, "", BERTH_TRY(Items("]")));
    if (Take("{")) return Node(kMap, "", BERTH_TRY(Items("}")));
    if (IsAtNumber()) return Number();
    const bool is_raw = NextName() == "r" || NextName() == "R";
    if (const std::string_view at = rest_.substr(is_raw ? 1 : 0, 1); at == "'" || at == "\"") return Text(is_raw);
    const std::string name = BERTH_TRY(Name());
    if (name == "true" || name == "false") return Literal({name == "true"});
    if (name == "null") return Literal({});
    if (name == "cel" && Take(".bind(")) {
      const std::string variable = BERTH_TRY(Name());
      BERTH_TRY(Expect(","));
      return Scoped(kBind, "", variable, BERTH_TRY(Nested()));
    }
    if (Take("(")) return Function(name);
    if (Contains(variables_, name)) return Expression{.type = kVariable, .name = name};
    return Fail("berth cannot read it, since there is no variable {}{}", Quoted(name), DidYouMean(name, variables_));
  }

  Result<Expression> Function(const std::string& name) {
    std::vector<Expression> arguments = BERTH_TRY(Items(")"));
    if (name != "has") return Node(kCall, name, std::move(arguments));
    if (arguments.size() != 1 || arguments.front().type != kIndex) return Fail("has() takes a field, as in has(a.b)");
    arguments.front().type = kHas;
    return std::move(arguments.front());
  }

  [[nodiscard]] bool IsAtNumber() const {
    const size_t digit = rest_.substr(0, 3).find_first_of("0123456789");
    return digit < 3 && Contains({"", "-", ".", "-."}, rest_.substr(0, digit));
  }

  // An unsigned number counts as an int.
  Result<Expression> Number() {
    const char* end = rest_.data() + rest_.size();
    const bool is_hex = rest_.starts_with("0x");
    std::int64_t whole = 0;
    double real = 0;
    const auto as_int = std::from_chars(rest_.data() + (is_hex ? 2 : 0), end, whole, is_hex ? 16 : 10);
    const auto as_double = std::from_chars(rest_.begin(), end, real);
    const bool is_int = as_int.ec == std::errc() && (as_int.ptr >= as_double.ptr || as_double.ptr[-1] == '.');
    if (!is_int && as_double.ec != std::errc()) return Unreadable();
    rest_ = {is_int ? as_int.ptr : as_double.ptr, end};
    if (is_int && (rest_.starts_with('u') || rest_.starts_with('U'))) rest_.remove_prefix(1);
    return Literal(is_int ? Value{whole} : Value{real});
  }

  Result<Expression> Text(bool is_raw) {
    rest_.remove_prefix(is_raw ? 1 : 0);
    const std::string quote(rest_.starts_with(std::string(3, rest_.front())) ? 3 : 1, rest_.front());
    std::string text;
    for (rest_.remove_prefix(quote.size()); !rest_.starts_with(quote);) {
      if (rest_.empty()) return Unreadable();
      if (rest_.front() == '\\' && !is_raw && rest_.size() > 1) {
        BERTH_TRY(Escape(text));
        continue;
      }
      text += rest_.front();
      rest_.remove_prefix(1);
    }
    rest_.remove_prefix(quote.size());
    return Literal({std::move(text)});
  }

  // An escape that CEL does not define stands for itself, since Kubeflow's compiler quotes text as it is.
  Status Escape(std::string& text) {
    constexpr std::string_view kLetters = "abfnrtv\\'\"`?";
    const char letter = rest_[1];
    const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    const bool is_octal = letter >= '0' && letter <= '3';
    const std::string_view number = is_octal ? rest_.substr(1, 3) : rest_.substr(2, digits);
    std::uint32_t code = 0;
    const char* end = number.data() + number.size();
    if (!number.empty() && std::from_chars(number.begin(), end, code, is_octal ? 8 : 16).ptr == end) {
      if (code > 0x10ffff) return Unreadable();
      AppendUtf8(code, text);
      rest_.remove_prefix(end - rest_.data());
      return {};
    }
    const size_t known = kLetters.find(letter);
    text += known == std::string_view::npos ? rest_.substr(0, 2)
                                            : std::string_view("\a\b\f\n\r\t\v\\'\"`?").substr(known, 1);
    rest_.remove_prefix(2);
    return {};
  }

  std::string_view rest_;
  Strings variables_;
  int nesting_ = 0;
};

}  // namespace

Result<Expression> Parse(std::string_view text, const Strings& variables) { return Parser(text, variables).Whole(); }

}  // namespace berth::cel
