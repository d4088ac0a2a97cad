// A pipeline as one flat graph of its containers, for drawing.
#pragma once

#include "pipelines/compiled/pipeline.h"

namespace berth::pipelines {

struct OutlineTask {
  std::string path;  // Without turns.
  std::string title;
  Strings after;
  Strings notes;     // On the conditions and loops around it.
  std::string loop;  // The path of the innermost, or "".
};

// Each comes after those that it needs.
std::vector<OutlineTask> OutlineOf(const Pipeline& pipeline);

}  // namespace berth::pipelines
