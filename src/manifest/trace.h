// Nodes and jobs in the CSV form of Alibaba's openb trace. Columns may come in any order, and others are ignored.
#pragma once

#include <vector>

#include "manifest/findings.h"
#include "manifest/loader.h"
#include "model/node.h"
#include "model/workload.h"

namespace berth {

// Columns: sn, cpu_milli, memory_mib, gpu, model.
std::vector<Node> ReadTraceNodes(const Source& source, Findings& findings);

struct TraceJob {
  std::string name;
  Demand demand;
};
// Columns: name, cpu_milli, memory_mib, num_gpu, gpu_milli, and optionally gpu_spec: models joined by "|".
std::vector<TraceJob> ReadTraceJobs(const Source& source, Findings& findings);

}  // namespace berth
