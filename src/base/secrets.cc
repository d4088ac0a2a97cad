#include "base/secrets.h"

#include <fmt/core.h>
#include <sys/random.h>

#include <array>
#include <cstdlib>

namespace berth::inline base {

std::string MakeSecret() {
  std::array<unsigned char, 32> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0) std::abort();
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace berth::inline base
