// Nodes and jobs as CSV: in the forms of Alibaba's openb and Microsoft's Philly traces, and of `berth export history`.
// Columns may come in any order. docs/simulate.md lists them.
#pragma once

#include <vector>

#include "api/findings.h"
#include "document/source.h"
#include "model/node.h"
#include "model/workload.h"

namespace berth::simulation {

// The openb trace gives no card memory. Its jobs ask for fractions, which any size of card serves alike.
inline constexpr Bytes kUnstatedCardMemory = Mebibytes(kMilli);

std::vector<Node> ReadTraceNodes(const Source& source, Findings& findings);

struct TraceJob {
  Workload about;  // The workload without its pod sets. `id` is the job's name, and `since` its arrival time.
  std::string team;
  Demand demand;  // What each pod requests.
  std::int64_t pods = 1;
  Duration duration{};
};

struct Trace {
  std::vector<TraceJob> jobs;  // In file order.
  bool names_queues = false;   // Whether the trace has a queue column. If not, a job's team selects its queue.
  bool gives_totals = false;   // GPU counts are per job, so a job with more than any node has is split into a gang.
};

enum class Times : std::uint8_t { kIgnored, kRequired };
Trace ReadTrace(const Source& source, Times times, Findings& findings);

// Writes the jobs as CSV, with times relative to the first job's arrival.
std::string WriteTrace(const std::vector<TraceJob>& jobs);

}  // namespace berth::simulation
