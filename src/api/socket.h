// Where a client finds the socket of `berth serve`, and the other files of its state folder that it must know of.
#pragma once

#include <string>

#include "base/file.h"

namespace berth::inline api {

inline constexpr const char* kSocketName = "berth.sock";
inline constexpr const char* kStoreFile = "/berth.db";
inline constexpr const char* kSimulatedToolsFolder = "/bin";
inline constexpr const char* kRootStateFolder = "/var/lib/berth";
// Of one request, which for `apply` holds all its files.
inline constexpr size_t kMaxRequestBytes = 96 * kMebibyte;

// A simulation has a folder of its own, so that its queues never govern real cards.
std::string DefaultStateFolder(bool simulated);

}  // namespace berth::inline api
