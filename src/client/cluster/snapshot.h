// Loads a cluster's objects as if from files. This needs only the right to list, and nothing of berth installed.
#pragma once

#include "checks/checks.h"
#include "kube/resources.h"

namespace berth::client {

enum class SnapshotOf : std::uint8_t { kSettings, kSettingsAndNodes, kEverything };

// Each manifest's file name is the object's kind and name. Except with kEverything, a kind that the user may not list
// cluster-wide is listed in `ns` only, or left out.
Result<Loaded> TakeSnapshot(kube::Api& api, SnapshotOf extent, const std::string& ns);

checks::CheckContext CheckContextOf(const Loaded& snapshot);

}  // namespace berth::client
