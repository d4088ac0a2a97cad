// The Job that runs an ended one again.
#pragma once

#include "api/object.h"
#include "api/requests.h"
#include "base/result.h"

namespace berth::workloads {

// With `request.only_failed`, the copy of an Indexed Job that is not a gang has only the indexes that did not succeed.
// The copy of a Job from `run --nodes` has no rendezvous address yet.
Result<Value> CopyForRerun(const Value& job, const std::string& name, const RerunRequest& request);

// The uid of the Job that this is a rerun of, however many lie between; its own if it is none.
std::string FirstRunOf(const Value& job);

// The name for the `number`th try at a free one: "train-rerun-1".
std::string NameOfRerun(const Value& job, std::int64_t number);

}  // namespace berth::workloads
