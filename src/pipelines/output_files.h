// Reads what a step has left in its folder of outputs, which it may have filled with anything.
#pragma once

#include <sys/types.h>

#include "document/value.h"

namespace berth::pipelines {

// Leaves out those that do not exist. Follows no link, and with `owner` reads only that user's files.
Result<StringMap> ReadOutputFiles(const std::string& folder, const Strings& names, std::optional<uid_t> owner);

// On a cluster, a helper beside the step reads them, and hands them over in this form.
std::string PackOutputFiles(const Result<StringMap>& files);
Result<StringMap> UnpackOutputFiles(std::string_view text);
inline constexpr const char* kHelperContainer = "berth-outputs";
// Its last message when they are too long for one.
inline constexpr const char* kOutputsInLog = "see the log";

// A container that runs `berth step-helper` with these words, and that the strictest policy on pods admits.
Value HelperContainer(const std::string& image, Strings words);

}  // namespace berth::pipelines
