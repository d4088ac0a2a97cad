// What `top`, `usage` and the dashboard are told of use. docs/openapi.yaml has the shapes.
#pragma once

#include "monitoring/monitor.h"

namespace berth::monitoring {

// Takes a request of standalone/server/api.h: "use", with "jobs", and "cards" for those of all nodes or "node" for
// those of one; "jobUse"; or "usage". It names jobs only of `ns`, and adds up only those of `user`; each is empty for
// all.
Result<Value> AnswerOnUse(Monitor& monitor, const Value& request, const std::string& ns, const std::string& user,
                          Time now);

}  // namespace berth::monitoring
