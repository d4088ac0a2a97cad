// What a notebook needs next, on one server and on Kubernetes alike. It has at most one pod, which is made anew after
// an eviction or a crash. A notebook whose server does not answer is stopped, so that it gives its cards back.
#pragma once

#include <string>

#include "base/clock.h"
#include "document/value.h"

namespace berth::notebooks {

inline constexpr Duration kUsualNotebookDeadline = std::chrono::minutes(15);

struct NotebookStep {
  bool makes_pod = false;
  bool removes_pod = false;
  StringMap annotations;  // To set; or, if empty, to remove.
  Value status;
  Time wake = kFarFuture;
};

// `pod` is null if it has none. `answers` says whether its server does; `deadline` is how long it may not.
NotebookStep StepNotebook(const Value& notebook, const Value& pod, bool answers, Time now, Duration deadline);

// Adds what is not stored: its phase, why and since when it waits, and why it stopped. The pod, or null, has its own.
void AddNotebookStatus(Value& notebook, const Value& pod);

}  // namespace berth::notebooks
