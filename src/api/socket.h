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
// Size limit of one request, which for `apply` holds all the files.
inline constexpr size_t kMaxRequestBytes = 96 * kMebibyte;

// A simulated server has its own state folder, so that its queues never control real GPUs.
std::string DefaultStateFolder(bool simulated);

// WriteError() builds the reply to a refused request. ReadError() extracts the error from such a reply.
Value WriteError(const Error& error);
std::optional<Error> ReadError(const Value& reply);

}  // namespace berth::inline api
