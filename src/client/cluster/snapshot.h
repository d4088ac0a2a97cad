// A cluster's objects as if they had been read from files. It needs nothing installed, and only the right to list.
#pragma once

#include "checks/checks.h"
#include "kube/resources.h"

namespace berth::client {

enum class SnapshotOf : std::uint8_t { kSettings, kSettingsAndNodes, kEverything };

// Each manifest has its title as its file. Short of everything, a kind that the user may not list is taken from `ns`
// alone, or left out.
Result<Loaded> TakeSnapshot(kube::Api& api, SnapshotOf extent, const std::string& ns);

checks::CheckContext CheckContextOf(const Loaded& snapshot);

}  // namespace berth::client
