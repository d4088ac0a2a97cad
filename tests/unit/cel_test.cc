#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "cel/program.h"

namespace berth::cel {
namespace {

// "true", "false", "unknown", or the error.
std::string Outcome(const std::string& text) {
  const Value input = Value::Of(Map{{{"n", {std::int64_t{3}}},
                                     {"name", {std::string("NVIDIA H100")}},
                                     {"later", {Unknown{}}},
                                     {"empty", Value::Of(Map{.defaults_to_empty = true})}}});
  Budget budget;
  const auto result =
      Program::Compile(text, "x").and_then([&](const Program& program) { return program.Test(input, budget); });
  return !result ? result.error().message : !*result ? "unknown" : **result ? "true" : "false";
}

std::string Repeated(const std::string& text, int times) { return Join(Strings(times, text), ""); }

TEST(Cel, EvaluatesWhatSelectorsUse) {
  for (const char* text : {
           "x.n == 3 && x['n'] != 4 && !(x.n < 3) && x.n <= 3.0 && 0x10 > 15u",
           "1 + 2 * 3 - 4 / 2 % 3 == 5 && -x.n == -3 && 1.5e1 == 15 && 'a' + \"b\" == 'ab'",
           "x.name.lowerAscii().matches('^.*h100$') && x.name.contains('A H') && x.name.startsWith('NV') && "
           "x.name.endsWith('00')",
           R"('\x41\101\u00e9\n' == 'AAé\n' && size('é') == 1 && r'\d'.size() == 2 && """a"b""" == 'a"b')",
           "x.n in [1, 2, 3] && 'n' in x && !('m' in x) && [1] + [2] == [1, 2] && {'a': 1}.a == 1",
           "has(x.n) && !has(x.m) && x.?m.orValue(7) == 7 && x[?'n'].value() == 3 && !x.?m.deep.hasValue()",
           "!has(x.empty['any'].name) && x.empty['any'].size() == 0",
           "cel.bind(twice, x.n * 2, twice == 6) && (x.n > 2 ? 'a' : 'b') == 'a'  // a comment",
           "[1, 2].exists(i, i == 2) && [1, 2].all(i, i > 0) && [1, 1, 2].exists_one(i, i == 2) && [1, 2].filter(i, i "
           "> 1).map(i, i * 2) == [4]",
           "quantity('81559Mi').compareTo(quantity('80Gi')) < 0 && quantity('1k') == quantity('1000') && "
           "quantity('2').isGreaterThan(quantity('1500m'))",
           "semver('9.0.0').isGreaterThan(semver('9.0.0-rc.10')) && semver('1.0.0-2').isLessThan(semver('1.0.0-10')) "
           "&& semver('8.6.0').minor() == 6",
           "int('12') == 12 && int(2.9) == 2 && double(1) == 1.0 && string(12) == '12' && 'a' != 1",
           "x.m == 1 || true",
           "!(x.m == 1 && false)",
           "x.later == 1 || true",
       })
    EXPECT_EQ(Outcome(text), "true") << text;
  EXPECT_EQ(Outcome("x.later + 1 > 2 && true"), "unknown");
}

TEST(Cel, NamesWhatIsWrong) {
  for (const auto& [text, says] : std::map<std::string, std::string>{
           {"x.index == 0 || false", "no such key: \"index\""},
           {"x.name.lowerAsci() == ''", "did you mean \"lowerAscii\""},
           {"quantity('1') >= quantity('2')", "a.compareTo(b) >= 0"},
           {"x.name < 1", "< does not take string and int"},
           {"y.n", "no variable \"y\""},
           {"x.n ==", "from its end"},
           {"'open", "from its end"},
           {"x.n", "neither true nor false"},
           {"x.name.matches('(')", "no regular expression"},
           {"9223372036854775807 + 1 > 0", "overflow"},
           {"1 / 0 == 1", "division by zero"},
       })
    EXPECT_THAT(Outcome(text), testing::HasSubstr(says)) << text;
}

TEST(Cel, BoundsSizeAndCost) {
  const std::string ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
  for (const auto& [text, says] : std::map<std::string, std::string>{
           {Repeated("(", 9999), "nested over 50"},
           {Repeated("!", 9999) + "true", "chains over 250"},
           {"1" + Repeated("+1", 9999), "chains over 250"},
           {Repeated(" ", 70'000), "over 64 KiB"},
           {Repeated(ten + ".all(i, ", 9) + "true" + Repeated(")", 9) + " || true", "over 1000000 steps"},
           {"cel.bind(s, 'ab', " + Repeated("cel.bind(s, s + s, ", 40) + "s == ''" + Repeated(")", 41),
            "over 1000000 steps"},
           {"cel.bind(s, [], " + Repeated("cel.bind(s, [s, s], ", 40) + "s == s" + Repeated(")", 41),
            "over 1000000 steps"},
       })
    EXPECT_THAT(Outcome(text), testing::HasSubstr(says)) << text.substr(0, 50);
  EXPECT_EQ(Outcome(Repeated("x.n == 0 || ", 1000) + "true"), "true");
}

TEST(Cel, ListsThePartsOfItsInputThatItReads) {
  const auto program = Program::Compile("x.a['b'].size() > 0 && has(x.c.d) && x.e[x.f] == 1", "x");
  EXPECT_EQ(program->paths(), (std::set<Strings>{{"a", "b"}, {"c", "d"}, {"e"}, {"f"}}));
}

}  // namespace
}  // namespace berth::cel
