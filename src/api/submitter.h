// Whose a workload is on one server.
#pragma once

#include "api/object.h"
#include "base/process.h"

namespace berth::inline api {

// Root, for one that does not say.
inline User SubmittingUserOf(const Value& workload) {
  return ParseUser(AnnotationOf(workload, kUserAnnotation)).value_or(User{});
}

}  // namespace berth::inline api
