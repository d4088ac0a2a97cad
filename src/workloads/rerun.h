// The Job that runs an ended one again.
#pragma once

#include "api/object.h"
#include "base/result.h"

namespace berth::workloads {

// The copy has this name, and waits for no other Job. With `only_failed`, that of an Indexed Job that is no gang has
// only the indexes that did not succeed. The copy of a Job of `run --nodes` has no rendezvous address yet.
Result<Value> CopyForRerun(const Value& job, const std::string& name, bool only_failed);

// The name for the `number`th try at a free one: "train-rerun-1".
std::string NameOfRerun(const std::string& name, std::int64_t number);

}  // namespace berth::workloads
