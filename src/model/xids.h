// What an XID, the driver's number for an error, means for the card that reports it. The classes follow the
// "immediate action" of NVIDIA's XID catalog.
#pragma once

#include <cstdint>
#include <set>

namespace berth::inline model {

enum class XidEffect : std::uint8_t {
  kNone,      // The catalog says to ignore it, or to restart the application.
  kWithhold,  // The XID may or may not be fatal. The card keeps its jobs, and gets no more.
  kFault,
};

// NVIDIA's XID catalog, with the overrides from the device plugin's environment variables.
struct XidRules {
  bool all_harmless = false;
  bool all_fatal = false;
  std::set<std::int64_t> harmless;
  std::set<std::int64_t> fatal;  // Takes precedence over `harmless` and `all_harmless`.

  [[nodiscard]] XidEffect EffectOf(std::int64_t xid) const;
};

}  // namespace berth::inline model
