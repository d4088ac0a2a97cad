// The writes that end a pod. They only record the wish; PodLoop acts on it once it is committed.
#pragma once

#include "base/clock.h"
#include "store/store.h"

namespace berth::standalone {

// What `run` keeps of its caller, under its Job's or PipelineRun's uid. It is of no Kind, so no command can list or
// export it.
inline ObjectKey CallerContextKey(const std::string& job_uid) { return {"CallerContext", "", job_uid}; }

// The reason of the condition kDisrupted after Ctrl-C.
inline constexpr const char* kInterrupted = "Interrupted";

// Whether it holds an allocation, and so may have processes.
bool IsRunning(const Value& pod);

// A pod that is not running goes at once; a running one goes when its processes have.
void DeletePod(store::Store& store, Value pod, Time now, bool skip_grace = false);
// As DeletePod(), without counting against its Job.
void DeletePodWithoutFailure(store::Store& store, Value pod, Time now, std::string_view reason);
// As StopPod(), for a pod whose workload is to wait again. `cause` is in Kueue's words.
void EvictPod(store::Store& store, Value pod, std::string_view cause, std::string_view message);
// Makes an evicted pod without an owner, whose run has ended, wait again.
void RequeuePod(Value& pod, Time now);
// Ends a running pod, but keeps it and its log. One that waits is removed.
void StopPod(store::Store& store, Value pod, std::string_view reason, std::string_view message);

}  // namespace berth::standalone
