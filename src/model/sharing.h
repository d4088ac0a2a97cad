// How cards are shared. A card is plain, and is then given whole or in shares of its memory; or it is offered as parts:
// its time slots, its MIG instances, or on a dynamic card every instance that could be cut.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/gpu_vendor.h"
#include "model/mig.h"

namespace berth::inline model {

inline constexpr const char* kMigConfigLabel = "nvidia.com/mig.config";
inline constexpr const char* kMigStateLabel = "nvidia.com/mig.config.state";
inline constexpr const char* kPluginConfigLabel = "nvidia.com/device-plugin.config";
inline constexpr const char* kDynamicMigLabel = "berth.dev/mig";
// Each new value clears the faults that XIDs have left on the node's cards.
inline constexpr const char* kClearFaultsLabel = "berth.dev/clear-faults";

inline constexpr std::string_view kMigPrefix = "nvidia.com/mig-";
inline constexpr std::string_view kSharedSuffix = ".shared";
// What a pod that wants part of a card asks the kubelet for, so that the agent is called.
inline constexpr const char* kShareResource = "berth.dev/share";

// A resource that only parts of cards are offered as. nvidia.com/gpu can stand for parts too.
inline bool IsPartResource(std::string_view resource) {
  return resource.starts_with(kMigPrefix) || resource == "nvidia.com/gpu.shared";
}

enum class Isolation : std::uint8_t { kPlain, kMps, kMig };
inline constexpr std::array<std::string_view, 3> kIsolationNames{"none", "memory", "hardware"};

enum class MigMode : std::uint8_t { kOff, kFixed, kDynamic };
inline constexpr std::array<std::string_view, 3> kMigModeNames{"off", "fixed", "dynamic"};

enum class MigStrategy : std::uint8_t { kSingle, kMixed, kUnoffered };
inline constexpr std::array<std::string_view, 3> kMigStrategyNames{"single", "mixed", "none"};

// How the container runtime is told of a container's devices.
struct DeviceListStrategy {
  Strings ways{"cdi-cri"};  // NVIDIA's deviceListStrategy.
  bool device_files = true;
  Strings switches;  // Variables that are set to "enabled": NVIDIA_GDS.

  bool operator==(const DeviceListStrategy&) const = default;
};

inline constexpr int kMaxSlotsPerCard = 32'768;
inline constexpr int kMaxMpsClients = 48;

// One config of NVIDIA's device plugin.
struct Sharing {
  MigStrategy strategy = MigStrategy::kSingle;
  std::map<std::string, int> replicas;  // By resource.
  bool mps = false;                     // Otherwise replicas are time slots.
  bool renames = false;                 // Replicas are offered as NAME.shared.
  bool only_one = false;                // A pod may not ask for several replicas.
  bool packed = false;                  // Replicas go to the most used device, not to the least used.
  DeviceListStrategy list_strategy;

  bool operator==(const Sharing&) const = default;
};

// Which part of a card, and how that is shared.
struct Portion {
  std::string resource;  // Under which it is offered; empty for a plain card, and as held by a share.
  std::string profile;   // Of a MIG instance.
  int start = 0;
  int replicas = 1;
  bool mps = false;

  [[nodiscard]] bool is_part() const { return !profile.empty() || replicas > 1; }
  // A new name changes nothing on the card.
  [[nodiscard]] bool IsSameAs(const Portion& other) const {
    return start == other.start && replicas == other.replicas && mps == other.mps && profile == other.profile;
  }
  bool operator==(const Portion&) const = default;
};

// A part has as many holders as replicas, and none while a part that overlaps it has one.
struct CardPart {
  Portion portion;
  Slices slices = kAllSlices;
  int most = 1;  // Of its profile, on one card.
  Bytes memory;

  [[nodiscard]] Bytes replica_memory() const { return {std::max<std::int64_t>(memory.value / portion.replicas, 1)}; }
  bool operator==(const CardPart&) const = default;
};

// "3g.40gb at 4", "1 of 4 time slots", "MPS"; "" for a plain card that is shared plainly.
std::string Describe(const Portion& portion);

}  // namespace berth::inline model
