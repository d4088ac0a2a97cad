#include "document/json_path.h"

#include <gmock/gmock.h>

#include "document/json.h"

namespace berth {
namespace {

std::string Filled(std::string_view text) {
  const auto root =
      ParseJson(R"({"items": [{"name": "a", "n": 10, "labels": {"x.y/z": "1"}}, {"name": "b", "n": 9}]})");
  return FillJsonPathTemplate(text, *root).value_or("refused");
}

TEST(JsonPath, FindsMembersItemsAndSlices) {
  EXPECT_EQ(Filled("{.items[*].name}"), "a b");
  EXPECT_EQ(Filled("{.items[-1].name},{.items[0:1].n},{.items[5].n}"), "b,10,");
  EXPECT_EQ(Filled(R"({.items[0].labels.x\.y/z}{.items[0].labels['x.y/z']})"), "11");
  EXPECT_EQ(Filled("{..n}"), "10 9");
}

TEST(JsonPath, FiltersCompareNumbersAsNumbers) {
  EXPECT_EQ(Filled("{.items[?(@.n>9)].name}"), "a");
  EXPECT_EQ(Filled(R"({.items[?(@.name!="a")].n})"), "9");
  EXPECT_EQ(Filled("{.items[?(@.labels)].name}"), "a");
}

TEST(JsonPath, RangesRepeatTheirBody) {
  EXPECT_EQ(Filled(R"({range .items[*]}{.name}={.n}{"\n"}{end})"), "a=10\nb=9\n");
}

TEST(JsonPath, RefusesWhatIsNotClosed) {
  for (const char* text : {"{.items", "{.items[0}", "{end}", "{.items[x]}"}) EXPECT_EQ(Filled(text), "refused") << text;
}

}  // namespace
}  // namespace berth
