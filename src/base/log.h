// The server's log, on standard error.
#pragma once

#include <string_view>

namespace berth::inline base {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);

}  // namespace berth::inline base
