// Works out what a task is given. The same code serves a run and its check, where some values are not known yet.
// Faults are reported at their place in the file.
#pragma once

#include "pipelines/compiled/pipeline.h"
#include "pipelines/compiled/ports.h"

namespace berth::pipelines {

// One pass through a DAG, as its tasks see it.
class DagScope {
 public:
  virtual ~DagScope() = default;
  // Nothing if the DAG has no such input.
  [[nodiscard]] virtual std::optional<Datum> Input(PortType type, const std::string& name) const = 0;
  // Both require one of its tasks that has ended.
  [[nodiscard]] virtual Datum Output(const std::string& task, PortType type, const std::string& name) const = 0;
  [[nodiscard]] virtual Datum FinalStatus(const std::string& task) const = 0;
  [[nodiscard]] virtual const Component& dag() const = 0;
};

// Takes one entry of a task's inputs. A constant keeps its placeholders.
Datum ReadInput(const Field& source, PortType type, const DagScope& scope);

// With its component's defaults and types. See Filler for `facts`.
Ports InputsOf(const PipelineTask& task, const DagScope& scope, const StringMap& facts, Findings& findings);
// Whether its condition lets it run; nothing if that is not known.
std::optional<bool> IsTriggered(const PipelineTask& task, const Ports& inputs, Findings& findings);
// The list that a loop goes through.
Datum ItemsOf(const PipelineTask& loop, const Ports& inputs, const StringMap& facts, Findings& findings);
PortType ItemTypeOf(const PipelineTask& loop);
Ports OutputsOf(const DagScope& scope, Findings& findings);

// The pipeline's own inputs, from the `parameters` of a run. Without those, none is known.
Ports InputsOfRun(const Pipeline& pipeline, const std::optional<Field>& parameters, Findings& findings);

}  // namespace berth::pipelines
