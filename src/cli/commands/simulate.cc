#include "cli/commands.h"
#include "cli/options.h"
#include "document/csv.h"
#include "simulation/fill.h"

namespace berth {
namespace {

std::string FormatPlacements(const std::vector<TraceJob>& jobs, const FillResult& result) {
  std::string text = ToCsvLine({"name", "node", "gpus"});
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Allocation place = result.placements[i].value_or(Allocation{});
    text += ToCsvLine({jobs[i].name, place.node, Join(Value::Of(place.CardIndexes()).AsStrings(), "|")});
  }
  return text;
}

Result<int> Run(const Arguments& arguments) {
  if (!arguments.Has("nodes") || !arguments.Has("jobs") || !arguments.Has("fill"))
    return WrongCall("give --fill, --nodes and --jobs");
  Findings findings;
  const std::vector<Node> nodes = ReadTraceNodes(BERTH_TRY(ReadSource(arguments.Get("nodes"))), findings);
  const std::vector<TraceJob> jobs = ReadTraceJobs(BERTH_TRY(ReadSource(arguments.Get("jobs"))), findings);
  PrintFindings(findings.Lines());
  if (findings.has_error()) return kRefused;

  const FillResult result = Fill(nodes, jobs);
  if (arguments.Has("placements")) BERTH_TRY(WriteFile(arguments.Get("placements"), FormatPlacements(jobs, result)));
  const std::string capacity = FormatAmount(kGpu, Saturate(result.capacity_milli));
  const std::string allocated = FormatAmount(kGpu, Saturate(result.allocated_milli));
  const double share = result.capacity_milli > 0
                           ? static_cast<double>(result.allocated_milli) / static_cast<double>(result.capacity_milli)
                           : 0;
  const std::string percent = fmt::format("{:.2f}", 100 * share);
  const Value summary = Value::Map({{"nodes", nodes.size()},
                                    {"jobs", jobs.size()},
                                    {"placed", result.placed},
                                    {"gpus", Value::Number(capacity)},
                                    {"allocatedGpus", Value::Number(allocated)},
                                    {"allocatedPercent", Value::Number(percent)}});
  if (PrintStructured(arguments, summary)) return kDone;
  Print(fmt::format("Simulated {}: placed {} of {}, and allocated {} of {} GPUs ({}%).\n",
                    Count(std::ssize(nodes), "node"), result.placed, Count(std::ssize(jobs), "job"), allocated,
                    capacity, percent));
  return kDone;
}

}  // namespace

Command SimulateCommand() {
  return {"simulate",
          "Fill a fleet from a trace, and say how much of it was allocated",
          "--fill --nodes CSV --jobs CSV [OPTIONS]",
          "  berth simulate --fill --nodes examples/trace/nodes.csv --jobs examples/trace/jobs.csv\n"
          "  berth simulate --fill --nodes nodes.csv --jobs jobs.csv --placements placed.csv -o json\n",
          {{"--fill", "", "Offer each job once, in file order; none leaves"},
           {"--nodes", "CSV", "Columns sn, cpu_milli, memory_mib, gpu, model"},
           {"--jobs", "CSV", "Columns name, cpu_milli, memory_mib, num_gpu, gpu_milli, and optionally gpu_spec"},
           {"--placements", "CSV", "Write name, node and gpus for each job here"},
           kOutputOption},
          Command::Takes::kNothing,
          Run};
}

}  // namespace berth
