#include "manifest/trace.h"

#include <algorithm>
#include <set>

#include "document/csv.h"
#include "manifest/field.h"

namespace berth {
namespace {

constexpr const char* kModelLabel = "nvidia.com/gpu.product";
constexpr const char* kModelsColumn = "gpu_spec";
const Strings kNumberColumns{"cpu_milli", "memory_mib", "gpu", "num_gpu", "gpu_milli"};
constexpr std::int64_t kLargestAmount = 1'000'000'000'000;

// Data frames and spreadsheets write 8 as 8.0 or 8E+00. But 16.000 may be sixteen thousand, and stays as it is.
std::string PlainNumber(const std::string& text) {
  const bool numeric = text.find_first_not_of("0123456789.eE+") == std::string::npos && !text.ends_with('E');
  const bool grouped = text.size() > 4 && text[text.size() - 4] == '.';
  const auto quantity = ParseQuantity(text);
  return numeric && !grouped && quantity && quantity->whole ? std::to_string(quantity->units) : text;
}

// Calls `read` with each row as a map from column to cell. The first of `required` names the row, and must be unique.
template <class Read>
void ForEachRow(const Source& source, const Strings& required, Findings& findings, Read read) {
  findings.SetFile(source.name);
  auto table = ParseCsv(source.text);
  if (!table) return findings.Add(Level::kError, table.error().position, table.error().message);
  for (std::string& column : table->header) {
    column = Join(Words(Lower(column)), "_");
    const std::string mend = column == kModelsColumn ? "" : DidYouMean(column, {kModelsColumn});
    if (!mend.empty())
      findings.Add(Level::kWarning, {1, 1}, fmt::format("the column {} is ignored{}", Quoted(column), mend));
  }
  for (const std::string& column : required) {
    const auto count = std::ranges::count(table->header, column);
    if (count == 1) continue;
    return findings.Add(Level::kError, {1, 1},
                        fmt::format("the header has {} column {}; it needs {}", count == 0 ? "no" : "more than one",
                                    Quoted(column), Join(required, ", ")));
  }
  std::set<std::string> names;
  for (const CsvRow& cells : table->rows) {
    Value row = Value::Map();
    row.set_position(cells.front().position);
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string& text = cells[i].text;
      Value cell =
          text.empty() ? Value() : Value(Contains(kNumberColumns, table->header[i]) ? PlainNumber(text) : text);
      cell.set_position(cells[i].position);
      row.Add({table->header[i]}, std::move(cell));
    }
    const Field field(row, findings);
    const Field name = field[required.front()].Required();
    if (name && !names.insert(name.Text()).second)
      name.Error(fmt::format("{} is listed twice; rename one", Quoted(name.Text())));
    read(field);
  }
}

std::int64_t Number(const Field& cell, std::int64_t most) { return cell.Required().Integer(0, most).value_or(0); }

Resources ReadCpuAndMemory(const Field& row) {
  Resources resources{{kCpu, Number(row["cpu_milli"], kLargestAmount)},
                      {kMemory, Mebibytes(Number(row["memory_mib"], kLargestAmount)).value}};
  std::erase_if(resources, [](const auto& entry) { return entry.second == 0; });
  return resources;
}

}  // namespace

std::vector<Node> ReadTraceNodes(const Source& source, Findings& findings) {
  std::vector<Node> nodes;
  ForEachRow(source, {"sn", "cpu_milli", "memory_mib", "gpu", "model"}, findings, [&](const Field& row) {
    const auto cards = static_cast<int>(Number(row["gpu"], kMaxCards));
    // The trace gives neither links nor card memory. Its jobs ask for fractions, which any size of card serves alike.
    Node node{.name = row["sn"].Text(),
              .labels = {{kModelLabel, (cards > 0 ? row["model"].Required() : row["model"]).Text()}},
              .allocatable = ReadCpuAndMemory(row),
              .wiring = Wiring(cards, Link::kNumaNode),
              .simulated = true};
    for (int i = 0; i < cards; ++i) node.cards.push_back({.uuid = std::to_string(i), .memory = Mebibytes(kMilli)});
    Advertise(node);
    nodes.push_back(std::move(node));
  });
  return nodes;
}

std::vector<TraceJob> ReadTraceJobs(const Source& source, Findings& findings) {
  std::vector<TraceJob> jobs;
  ForEachRow(source, {"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, findings, [&](const Field& row) {
    Demand demand{.resources = ReadCpuAndMemory(row), .cards = Number(row["num_gpu"], kMaxInt32)};
    const std::int64_t milli = Number(row["gpu_milli"], kMilli);
    if (demand.cards > 0 && row["gpu_milli"].Text() == "0")
      row["gpu_milli"].Error("gpu_milli is 0 for a job with GPUs; write 1000 for whole cards");
    if (demand.cards > 0 && milli < kMilli) demand.share.fraction = {milli};
    if (demand.cards > 0 && row[kModelsColumn]) {
      demand.rules.selector.push_back({kModelLabel, Operator::kIn, Split(row[kModelsColumn].Text(), '|')});
    }
    jobs.push_back({row["name"].Text(), std::move(demand)});
  });
  return jobs;
}

}  // namespace berth
