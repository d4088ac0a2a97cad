// How cards are shared. A "plain" card is allocated whole or in shares of its memory. Any other card is offered as
// "parts": its replicas (time slots), its MIG instances or, with dynamic MIG, every instance that could be created.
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
// Each new value of this node label clears the faults that XID errors have left on the node's cards.
inline constexpr const char* kClearFaultsLabel = "berth.dev/clear-faults";

inline constexpr std::string_view kMigPrefix = "nvidia.com/mig-";
inline constexpr std::string_view kSharedSuffix = ".shared";
// The resource that a pod with a GPU share requests, so that the kubelet calls berth's agent.
inline constexpr const char* kShareResource = "berth.dev/share";

// Whether the resource always means a part of a card (MIG instance or replica). nvidia.com/gpu can mean one too.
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
  Strings switches;  // Environment variables that are set to "enabled", such as NVIDIA_GDS.

  bool operator==(const DeviceListStrategy&) const = default;
};

inline constexpr int kMaxSlotsPerCard = 32'768;
inline constexpr int kMaxMpsClients = 48;

// One config of NVIDIA's device plugin.
struct Sharing {
  MigStrategy strategy = MigStrategy::kSingle;
  std::map<std::string, int> replicas;  // Replicas per device, by resource name.
  bool mps = false;                     // Whether replicas use MPS instead of time-slicing.
  bool renames = false;                 // Replicas are offered as NAME.shared.
  bool only_one = false;                // A pod may not ask for several replicas.
  bool packed = false;                  // Replicas go to the most used device, not to the least used.
  DeviceListStrategy list_strategy;

  bool operator==(const Sharing&) const = default;
};

// Which part of a card, and how that is shared.
struct Portion {
  std::string resource;  // The resource name it is offered as; empty for a plain card, and when held as a share.
  std::string profile;   // The MIG profile; empty if the portion is not a MIG instance.
  int start = 0;
  int replicas = 1;
  bool mps = false;

  [[nodiscard]] bool is_part() const { return !profile.empty() || replicas > 1; }
  // Compares all but the resource name, since renaming a resource changes nothing on the card.
  [[nodiscard]] bool IsSameAs(const Portion& other) const {
    return start == other.start && replicas == other.replicas && mps == other.mps && profile == other.profile;
  }
  bool operator==(const Portion&) const = default;
};

// An allocatable part of a card. It can have one holder per replica, and none while an overlapping part is held.
struct CardPart {
  Portion portion;
  Slices slices = kAllSlices;
  int most = 1;  // The most instances of the part's MIG profile on one card.
  Bytes memory;

  [[nodiscard]] Bytes replica_memory() const { return {std::max<std::int64_t>(memory.value / portion.replicas, 1)}; }
  bool operator==(const CardPart&) const = default;
};

// Describes a portion: "3g.40gb at 4", "1 of 4 time slots", "MPS"; "" without MIG, replicas or MPS.
std::string Describe(const Portion& portion);

}  // namespace berth::inline model
