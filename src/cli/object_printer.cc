#include "cli/object_printer.h"

#include "api/object.h"
#include "document/json.h"
#include "document/json_path.h"
#include "document/yaml.h"
#include "report/listing.h"
#include "report/table.h"

namespace berth::cli {

namespace {

std::string FormatTables(const Arguments& arguments, std::vector<Value> objects, Time now) {
  std::vector<std::vector<Value>> tables;
  for (Value& object : objects) {
    if (tables.empty() || tables.back().front()["kind"] != object["kind"]) tables.emplace_back();
    tables.back().push_back(std::move(object));
  }
  Strings texts;
  for (const std::vector<Value>& table : tables) {
    texts.push_back(report::FormatListing(table, {.now = now,
                                                  .wide = arguments.Get("output") == "wide",
                                                  .namespaces = arguments.Has("all-namespaces"),
                                                  .kinds = tables.size() > 1,
                                                  .headers = !arguments.Has("no-headers"),
                                                  .labels = arguments.Has("show-labels")}));
  }
  return Join(texts, "\n");
}

Result<std::string> FormatCustomColumns(const std::string& columns, bool has_headers,
                                        const std::vector<Value>& objects) {
  std::vector<Strings> rows(objects.size() + 1);
  for (const std::string& column : Split(columns, ',')) {
    const size_t colon = column.find(':');
    if (colon == std::string::npos)
      return WrongCall("custom-columns takes HEADING:PATH, as in NAME:.metadata.name,STARTED:.status.startTime");
    const JsonPath path = BERTH_TRY(JsonPath::Parse(column.substr(colon + 1)));
    rows.front().push_back(column.substr(0, colon));
    for (size_t i = 0; i < objects.size(); ++i)
      rows[i + 1].push_back(path.Find(objects[i]).empty() ? "<none>" : path.Text(objects[i], ","));
  }
  if (!has_headers) rows.erase(rows.begin());
  return report::FormatTable(rows);
}

bool IsTable(const std::string& format) {
  return format.empty() || format == "wide" || format.starts_with("custom-columns=");
}

}  // namespace

Status SortObjects(const Arguments& arguments, std::vector<Value>& objects) {
  if (!arguments.Has("sort-by")) return {};
  const JsonPath path = BERTH_TRY(JsonPath::Parse(arguments.Get("sort-by")));
  using Key = std::tuple<bool, bool, double, std::string>;
  std::multimap<Key, Value> sorted;
  for (Value& object : objects) {
    const std::string text = path.Text(object);
    const auto number = ParseNumber(text);
    sorted.emplace(Key{text.empty(), !number, number.value_or(0), text}, std::move(object));
  }
  objects.clear();
  for (auto& [key, object] : sorted) objects.push_back(std::move(object));
  return {};
}

Result<std::string> FormatObjects(const Arguments& arguments, std::vector<Value> objects, bool is_one, Time now) {
  const std::string format = arguments.Get("output");
  const std::string rest = format.substr(format.find('=') + 1);
  if (format.empty() || format == "wide") return FormatTables(arguments, std::move(objects), now);
  std::string names;
  for (Value& object : objects) {
    names += KeyOf(object).Title() + "\n";
    object.At("kind") = WrittenKind(object["kind"].text());
  }
  if (format == "name") return names;
  if (IsTable(format)) return FormatCustomColumns(rest, !arguments.Has("no-headers"), objects);
  Value whole = Value::Map({{"apiVersion", "v1"}, {"kind", "List"}});
  if (is_one && objects.size() == 1) {
    whole = std::move(objects.front());
  } else {
    whole.At("items") = Value::List(std::move(objects));
  }
  if (format.starts_with("jsonpath=")) return FillJsonPathTemplate(rest, whole);
  return format == "json" ? ToPrettyJson(whole) : ToYaml(whole);
}

Status ChangePrinter::Show(const std::vector<Value>& objects) {
  const std::string format = arguments_.Get("output");
  std::map<std::string, Shown> before = std::exchange(shown_, {});
  std::map<std::string, std::vector<Value>> by_kind;
  for (const Value& object : objects) by_kind[KeyOf(object).kind].push_back(object);
  for (const auto& [kind, alike] : by_kind) {
    // The whole table is formatted, so that a row has the widths of those above it.
    const Strings lines = IsTable(format)
                              ? Split(BERTH_TRY(FormatObjects(arguments_, alike, false, SystemClock().Now())), '\n')
                              : Strings{};
    const size_t first = arguments_.Has("no-headers") ? 0 : 1;
    for (size_t i = 0; i < alike.size(); ++i) {
      // Times are taken against a fixed one, so that their passing is no change.
      const std::string text = BERTH_TRY(FormatObjects(arguments_, {alike[i]}, true, Time()));
      const std::string id = KeyOf(alike[i]).Title() + UidOf(alike[i]);
      shown_[id] = {KeyOf(alike[i]).Title(), text};
      if (const auto old = before.extract(id); old && old.mapped().text == text) continue;
      if (!lines.empty() && first == 1 && std::exchange(last_kind_, kind) != kind) Print(lines.front() + "\n");
      Print(lines.empty() ? (format == "yaml" ? "---\n" : "") + text : lines[first + i] + "\n");
    }
  }
  for (const auto& [id, gone] : before) Tell(gone.title + " is no longer listed");
  return {};
}

}  // namespace berth::cli
