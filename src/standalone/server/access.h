// Who may see and change what. Everyone sees nodes and settings, and only the admin changes them. A workload is for
// its submitter and the admin alone.
#pragma once

#include "standalone/server/api.h"

namespace berth::standalone {

bool IsWorkload(const ObjectKey& key);
bool MaySee(const Caller& caller, const Value& object);
Status CheckMayChange(const Caller& caller, const ObjectKey& key, const Value* existing);
// Root's, should the annotation be missing.
uid_t SubmitterUid(const Value& workload);
// The name of the user who submitted the workload.
std::string SubmitterOf(const Value& workload);

// The key in the request's "kind", "namespace" and "name".
ObjectKey RequestedKey(const Value& request);
// A Node exists if the scheduler has it. The store has only what was added to one.
bool Exists(const Call& call, const ObjectKey& key);
// The object, if it exists and the caller may see it. A Node is the node as the scheduler has it.
Result<Value> Fetch(const Call& call, const ObjectKey& key);
// What the request asks for: its "names" (less those that do not exist, with "ignoreMissing"), or else all of the kind
// that the caller may see and its "selector" matches.
Result<std::vector<Value>> Select(const Call& call);

}  // namespace berth::standalone
