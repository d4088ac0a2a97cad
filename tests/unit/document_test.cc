#include <gmock/gmock.h>

#include "document/csv.h"
#include "document/json.h"
#include "document/yaml.h"

namespace berth {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string DescribeParsed(const SyntaxError& error) {
  return fmt::format("{}:{}: {}", error.position.line, error.position.column, error.message);
}

// The documents as JSON, or the error.
std::string Yaml(std::string_view text) {
  const auto documents = ParseYaml(text);
  return documents ? ToJson(Value::List(*documents)) : DescribeParsed(documents.error());
}

std::string Csv(std::string_view text) {
  const auto table = ParseCsv(text);
  if (!table) return DescribeParsed(table.error());
  std::string cells = Join(table->header, "|");
  for (const CsvRow& row : table->rows) {
    for (const CsvCell& cell : row) cells += "|" + cell.text;
  }
  return cells;
}

TEST(Yaml, ScalarsMeanWhatTheyDoToKubectl) {
  EXPECT_EQ(Yaml("[yes, Off, ~, 'no', !!str 1, 0644, 0x1F, 1_000, .5, 1e3, 09, 16Ei, 1.2.3, 12e45678, -]"),
            R"([[true,false,null,"no","1",420,31,1000,0.5,1e3,9,"16Ei","1.2.3","12e45678","-"]])");
}

TEST(Yaml, EmptyDocumentsAreLeftOut) { EXPECT_EQ(Yaml("---\n# nothing\n---\na: 1\n---\n"), R"([{"a":1}])"); }

TEST(Yaml, OwnKeysBeatMergedOnesAndEarlierMergesBeatLater) {
  EXPECT_EQ(Yaml("- &a {x: 1, z: 1}\n- &b {x: 2, w: 2}\n- {<<: [*a, *b], z: 3}"),
            R"([[{"x":1,"z":1},{"x":2,"w":2},{"z":3,"x":1,"w":2}]])");
}

TEST(Yaml, ReadsWhatOtherEditorsSave) {
  EXPECT_EQ(Yaml("\xEF\xBB\xBF"
                 "a: b\r\nc: d\r\n"),
            R"([{"a":"b","c":"d"}])");
  EXPECT_EQ(Yaml(std::string_view("\xFF\xFE"
                                  "a\0:\0 \0b\0",
                                  10)),
            R"([{"a":"b"}])");
  EXPECT_FALSE(ParseYaml(R"({"a": "\ud83d\ude00", "b": [{"c": 1, "c": 2}]})"));
  EXPECT_EQ(Yaml("{\n\t\"a\": \"\\ud83d\\ude00\"\n}"), "[{\"a\":\"\xF0\x9F\x98\x80\"}]");
}

TEST(Yaml, MistakesHaveAPlaceAndAMend) {
  EXPECT_EQ(Yaml("a: 1\nb: 2\na: 3"), "3:1: key \"a\" is given twice; remove one");
  EXPECT_THAT(Yaml("kind: A\nkind: B"), HasSubstr("put a line of ---"));
  EXPECT_THAT(Yaml("a:\n\tb: 1"), AllOf(StartsWith("2:1:"), HasSubstr("not tabs")));
  EXPECT_THAT(Yaml("a: *nowhere"), StartsWith("1:4: alias *nowhere has no anchor"));
  EXPECT_THAT(Yaml("a: &a [*a]"), HasSubstr("has no anchor"));
  EXPECT_THAT(Yaml("a: {{ .Values.a }}"), HasSubstr("render it first"));
  EXPECT_THAT(Yaml("a: 1\nb: \xFF"), AllOf(StartsWith("2:4:"), HasSubstr("UTF-8")));
}

TEST(Yaml, NestingAndAliasesHaveLimits) {
  EXPECT_THAT(Yaml(std::string(100'000, '[')), HasSubstr("limit of 100 levels"));
  std::string laughs = "a0: &a0 [lol]\n";
  std::string tower = laughs;
  for (int i = 1; i < 200; ++i) {
    laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
    tower += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  EXPECT_THAT(Yaml(laughs), HasSubstr("aliases expand to over"));
  EXPECT_THAT(Yaml(tower), HasSubstr("limit of 100 levels"));
}

TEST(Yaml, WhatIsWrittenReadsBackTheSame) {
  const Value value = Value::Map(
      {{"texts", Value::Of(Strings{"", "no", "1", "1e3", "null", "a: b", " x", "two\nlines\n", "#", "\t", "<<"})},
       {"<<", Value::List({1, true, Value(), Value::Map(), Value::List()})}});
  EXPECT_EQ(ParseYaml(ToYaml(value)).value().front(), value);
}

TEST(Json, KeepsDigitsAndAnyBytes) {
  const std::string text = "{\"n\":[18446744073709551616,0.10,-3],\"s\":\"\xFF\\u0000\\n\\\"\\\\\"}";
  EXPECT_EQ(ToJson(ParseJson(text).value()), text);
  EXPECT_EQ(ToPrettyJson(Value::List({"\xFF"})), "[\n  \"\xEF\xBF\xBD\"\n]\n");
  for (const char* bad : {"", "{", "1 2", "{'a':1}"}) EXPECT_FALSE(ParseJson(bad)) << bad;
}

TEST(Csv, ReadsWhatSpreadsheetsSave) {
  EXPECT_EQ(Csv("\xEF\xBB\xBF"
                "a,b\r\n\"x,\"\"y\"\"\", 2 \r\n\r\n,\r\n"),
            "a|b|x,\"y\"|2");
  EXPECT_EQ(Csv("a;b;\r1;2;"), "a|b|1|2");
  EXPECT_EQ(Csv("a,b\n" + ToCsvLine({"x,\"y\"", "2"})), "a|b|x,\"y\"|2");
}

TEST(Csv, MistakesHaveAPlace) {
  EXPECT_THAT(Csv("a,b\n1,2\n3\n"), StartsWith("3:1: this row has 1 cell"));
  EXPECT_THAT(Csv("a,b\n1,\"2\n"), StartsWith("2:3: this quote is never closed"));
  EXPECT_THAT(Csv("\n"), HasSubstr("empty"));
}

}  // namespace
}  // namespace berth
