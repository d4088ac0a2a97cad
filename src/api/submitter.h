// Which user submitted a workload to a standalone server.
#pragma once

#include "api/object.h"
#include "base/process.h"

namespace berth::inline api {

// Returns root if the workload has no user annotation.
inline User SubmittingUserOf(const Value& workload) {
  return ParseUser(AnnotationOf(workload, kUserAnnotation)).value_or(User{});
}

}  // namespace berth::inline api
