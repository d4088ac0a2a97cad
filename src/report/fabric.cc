#include "report/fabric.h"

#include "model/quantity.h"
#include "report/table.h"

namespace berth::report {

Value DescribeRuns(const std::vector<JudgedRun>& runs) {
  const auto number = [](double figure) { return Value::Number(fmt::format("{:.2f}", figure)); };
  Value list = Value::List();
  for (const auto& [source, run, verdict] : runs) {
    list.Append(Value::Map({{"source", source},
                            {"collective", run.collective},
                            {"nodes", Value::Of(run.hosts)},
                            {"ranks", run.ranks},
                            {"gpuModel", run.product},
                            {"bytes", run.largest_bytes},
                            {"busBandwidth", number(run.bandwidth)},
                            {"expected", verdict.expected ? number(*verdict.expected) : Value()},
                            {"verdict", nettest::NameOf(verdict.kind)},
                            {"message", verdict.message}}));
  }
  return list;
}

std::string FormatNcclRuns(const std::vector<JudgedRun>& runs, const std::string& heading) {
  std::vector<Strings> rows{{heading, "TEST", "NODES", "GPUS", "SIZE", "GB/S", "EXPECTED", "VERDICT"}};
  for (const auto& [source, run, verdict] : runs) {
    const bool measured = run.largest_bytes > 0;
    rows.push_back(
        {source, run.collective, run.hosts.size() > 2 ? Count(std::ssize(run.hosts), "node") : Join(run.hosts, ","),
         run.ranks > 0 ? std::to_string(run.ranks) : "", measured ? FormatAmount(kMemory, run.largest_bytes) : "",
         measured ? fmt::format("{:.1f}", run.bandwidth) : "",
         verdict.expected ? fmt::format("{:.0f}", *verdict.expected) : "",
         std::string(nettest::NameOf(verdict.kind)) + (verdict.message.empty() ? "" : ": " + verdict.message)});
  }
  return FormatTable(rows);
}

}  // namespace berth::report
