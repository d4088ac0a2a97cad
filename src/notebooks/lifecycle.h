// Reconciles a notebook, on a standalone server or on Kubernetes. A notebook has at most one pod, recreated after
// an eviction or a crash. A notebook whose server does not answer is stopped, to free its GPUs.
#pragma once

#include <string>

#include "base/clock.h"
#include "document/value.h"

namespace berth::notebooks {

inline constexpr Duration kUsualNotebookDeadline = std::chrono::minutes(15);

struct NotebookStep {
  bool makes_pod = false;
  bool removes_pod = false;
  StringMap annotations;  // Annotations to set on the notebook. An empty value removes the annotation.
  Value status;
  Time wake = kFarFuture;
};

// Decides a notebook's next step. `pod` is null if it has no pod. `answers` is whether the notebook's server responds,
// and `deadline` is how long the server may stay unresponsive.
NotebookStep StepNotebook(const Value& notebook, const Value& pod, bool answers, Time now, Duration deadline);

// Adds the status fields that are not stored: the notebook's phase, why and since when it waits, and why it stopped.
// `pod` is null, or already has its own status filled in.
void AddNotebookStatus(Value& notebook, const Value& pod);

}  // namespace berth::notebooks
