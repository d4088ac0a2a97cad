// Reads the metadata of an object of any kind, such as a pod's owner, by asking the API server where that kind is.
#pragma once

#include "kube/api.h"

namespace berth::kube {

// `reference` has apiVersion, kind and name, as an owner reference does. The result has them too, with the metadata.
// The message of a kForbidden error is the resource's name, as in "workflows.argoproj.io".
// `done` is never called before this returns.
void FetchMetadata(Api& api, const std::string& ns, const Value& reference, std::function<void(Result<Value>)> done);

}  // namespace berth::kube
