// Where a client finds the socket of `berth serve`, and the other files of its state folder that it must know of.
#pragma once

#include <string>

#include "base/file.h"
#include "document/value.h"

namespace berth::inline api {

inline constexpr const char* kSocketName = "berth.sock";
inline constexpr const char* kStoreFile = "/berth.db";
inline constexpr const char* kSimulatedToolsFolder = "/bin";
inline constexpr const char* kRootStateFolder = "/var/lib/berth";
// Of one request, which for `apply` holds all its files.
inline constexpr size_t kMaxRequestBytes = 96 * kMebibyte;

// A simulation has a folder of its own, so that its queues never govern real cards.
std::string DefaultStateFolder(bool simulated);

// The reply to a request that is refused, and the error in such a reply.
Value WriteError(const Error& error);
std::optional<Error> ReadError(const Value& reply);

}  // namespace berth::inline api
