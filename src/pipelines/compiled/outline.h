// A pipeline as one flat graph of its containers, for drawing.
#pragma once

#include "pipelines/compiled/pipeline.h"

namespace berth::pipelines {

struct OutlineTask {
  std::string path;  // The task's path, without loop indices.
  std::string title;
  Strings after;
  Strings notes;     // Describe the conditions and loops that enclose the task.
  std::string loop;  // The path of the innermost enclosing loop, or "".
};

// The pipeline's container tasks, each after its dependencies.
std::vector<OutlineTask> OutlineOf(const Pipeline& pipeline);

}  // namespace berth::pipelines
