// `run --snapshot`: the files of the current folder as they are now, without those that git ignores.

#pragma once

#include "base/result.h"
#include "base/text.h"

namespace berth::cli {

// Copies them to a new folder under .berth/snapshots, and gives its path. The job writes there, so berth never removes
// it.
Result<std::string> CopyCode(const std::string& folder);

// Packs them for SubmitJobRequest::snapshot.
Result<Strings> PackCode();

}  // namespace berth::cli
