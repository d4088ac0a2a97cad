// Generates cryptographically random secrets.
#pragma once

#include <string>

namespace berth::inline base {

// 256 random bits, in hexadecimal.
std::string MakeSecret();

}  // namespace berth::inline base
