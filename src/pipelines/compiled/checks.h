// Finds all that can be known to be wrong with a pipeline before it runs. It goes through each task once with the code
// of a real run, with whatever values are known by then.
#pragma once

#include "api/loaded.h"
#include "pipelines/compiled/pipeline.h"

namespace berth::pipelines {

// Takes a PipelineRun. Null if the pipeline's shape has errors.
std::unique_ptr<const Pipeline> CheckRun(const Value& run, Findings& findings);
// The runs among them, and the compiled pipelines, whose parameters are not known.
void CheckPipelines(const Loaded& loaded, Findings& findings);
// The same for objects that are to be stored, which a compiled pipeline is not.
void CheckAppliedPipelines(const Loaded& loaded, Findings& findings);

}  // namespace berth::pipelines
