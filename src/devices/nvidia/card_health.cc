#include "devices/nvidia/card_health.h"

namespace berth::devices {
namespace {

using nvml::kSuccess;

constexpr const char* kReset = "reset it with `berth gpu reset`";

// Why the card's NVLink fabric is not up, or "". Until it is, CUDA fails with error 802 while all else looks healthy.
std::string WhyNoFabric(const nvml::Functions& api, nvml::Device device, FabricProbe& probe) {
  constexpr const char* kNotUp = "the NVLink fabric is not up yet; see whether nvidia-fabricmanager runs";
  nvml::FabricInfo fabric{};
  if (api.fabric(device, &fabric) != kSuccess || fabric.state == nvml::kNoFabric) return probe.IsUp() ? "" : kNotUp;
  if (fabric.state != nvml::kFabricCompleted) return kNotUp;
  if (fabric.status == kSuccess || fabric.status == nvml::kNotSupported) return "";
  return fmt::format("it could not join the NVLink fabric: {}; see the log of nvidia-fabricmanager",
                     api.Describe(fabric.status));
}

std::string WhyMemoryIsUnsound(const nvml::Functions& api, nvml::Device device, bool is_mig) {
  unsigned rows = 0;
  unsigned is_pending = 0;
  unsigned has_failed = 0;
  if (api.remapped_rows(device, &rows, &rows, &is_pending, &has_failed) == kSuccess) {
    if (has_failed != 0) return "a row remap of its memory has failed; have the card replaced";
    if (is_pending != 0) return fmt::format("a row remap of its memory is pending; {}", kReset);
    return "";  // A card with row remapping isolates its ECC errors, and remaps the affected rows.
  }
  if (int pending = 0; api.retirement_pending(device, &pending) == kSuccess && pending != 0)
    return fmt::format("the retirement of a page of its memory is pending; {}", kReset);
  // Skipped under MIG: the ECC count covers the whole card, and one instance's error must not affect the others.
  if (nvml::Size errors = 0;
      !is_mig && api.ecc_errors(device, nvml::kUncorrected, nvml::kSinceReset, &errors) == kSuccess && errors > 0)
    return fmt::format("its memory has had an uncorrected ECC error; {}", kReset);
  return "";
}

}  // namespace

CardHealth ReadHealth(const nvml::Functions& api, nvml::Device device, bool is_mig, FabricProbe& probe) {
  CardHealth health{.withheld = WhyNoFabric(api, device, probe)};
  health.awaits_fabric = !health.withheld.empty();
  if (!health.awaits_fabric) health.withheld = WhyMemoryIsUnsound(api, device, is_mig);
  nvml::FieldValue action{.field = nvml::kRecoveryActionField};
  if (api.fields(device, 1, &action) != kSuccess || action.code != kSuccess || action.number == 0) return health;
  if (action.number == nvml::kRecoverByReboot) {
    health.fault = "the driver asks for a reboot of the node";
  } else if (action.number == nvml::kRecoverByReset) {
    health.fault = fmt::format("the driver asks for a reset; {}", kReset);
  } else if (action.number != nvml::kRecoverImexDomain) {
    health.withheld = fmt::format("the driver asks for it to be drained; then {}", kReset);
  }
  return health;
}

}  // namespace berth::devices
