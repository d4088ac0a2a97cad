// Compiles only if berth's declarations of NVML agree with NVIDIA's header.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // What replaces those is not in older drivers.
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "devices/nvidia/nvml_api.h"

namespace berth::devices::nvml {
namespace {

// What berth declares in place of each of NVIDIA's types.
template <class T>
struct Ours {
  using Type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;
};
template <class T>
using OursFor = typename Ours<T>::Type;
template <class T>
struct Ours<T*> {
  using Type = OursFor<T>*;
};
template <class Return, class... Args>
struct Ours<Return(Args...)> {
  using Type = OursFor<Return>(OursFor<Args>...);
};

#define BERTH_SAME_AS(theirs, ours) \
  template <>                       \
  struct Ours<theirs> {             \
    using Type = ours;              \
  };                                \
  static_assert(sizeof(theirs) == sizeof(ours))  // NOLINT(bugprone-sizeof-expression): a handle is a pointer.
BERTH_SAME_AS(nvmlDevice_t, Device);
BERTH_SAME_AS(nvmlMemory_t, Memory);
BERTH_SAME_AS(nvmlPciInfo_t, PciInfo);
BERTH_SAME_AS(nvmlProcessInfo_t, ProcessInfo);
BERTH_SAME_AS(nvmlGpuInstance_t, GpuInstance);
BERTH_SAME_AS(nvmlComputeInstance_t, ComputeInstance);
BERTH_SAME_AS(nvmlEventSet_t, EventSet);
BERTH_SAME_AS(nvmlGpuInstancePlacement_t, InstancePlacement);
BERTH_SAME_AS(const nvmlGpuInstancePlacement_t, const InstancePlacement);
BERTH_SAME_AS(nvmlGpuInstanceProfileInfo_t, GpuProfileInfo);
BERTH_SAME_AS(nvmlGpuInstanceInfo_t, GpuInstanceInfo);
BERTH_SAME_AS(nvmlComputeInstanceProfileInfo_t, ComputeProfileInfo);
BERTH_SAME_AS(nvmlEventData_t, EventData);
BERTH_SAME_AS(nvmlGpuFabricInfo_t, FabricInfo);
BERTH_SAME_AS(nvmlFieldValue_t, FieldValue);
BERTH_SAME_AS(nvmlUtilization_t, Utilization);
BERTH_SAME_AS(nvmlMemory_v2_t, MemoryInFull);
BERTH_SAME_AS(nvmlProcessUtilizationSample_t, ProcessSample);
BERTH_SAME_AS(nvmlGpmSample_t, GpmSample);
BERTH_SAME_AS(nvmlGpmMetric_t, GpmMetric);
template <>
struct Ours<nvmlGpmMetricsGet_t> {
  using Type = GpmRequest;
};

static_assert(sizeof(nvmlGpmMetricsGet_t) <= sizeof(GpmRequest) && kGpmVersion == NVML_GPM_METRICS_GET_VERSION);
static_assert(offsetof(nvmlGpmMetricsGet_t, metrics) == offsetof(GpmRequest, metrics));
static_assert(offsetof(nvmlGpmMetric_t, value) == offsetof(GpmMetric, value) &&
              kGpmBusy == NVML_GPM_METRIC_GRAPHICS_UTIL);
static_assert(offsetof(nvmlMemory_v2_t, used) == offsetof(MemoryInFull, used) &&
              MemoryInFull{}.version == nvmlMemory_v2);
static_assert(offsetof(nvmlProcessUtilizationSample_t, smUtil) == offsetof(ProcessSample, sm));
static_assert(kSmClock == NVML_CLOCK_SM && kMemoryClock == NVML_CLOCK_MEM && kGpuSensor == NVML_TEMPERATURE_GPU);
static_assert(offsetof(nvmlGpuFabricInfo_t, status) == offsetof(FabricInfo, status) &&
              offsetof(nvmlGpuFabricInfo_t, state) == offsetof(FabricInfo, state));
static_assert(offsetof(nvmlFieldValue_t, nvmlReturn) == offsetof(FieldValue, code) &&
              offsetof(nvmlFieldValue_t, value) == offsetof(FieldValue, number));
static_assert(offsetof(nvmlEventData_t, gpuInstanceId) == offsetof(EventData, gpu_instance));
static_assert(kNoFabric == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED && kFabricCompleted == NVML_GPU_FABRIC_STATE_COMPLETED);
static_assert(kUncorrected == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && kSinceReset == NVML_VOLATILE_ECC);
static_assert(kRecoveryActionField == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION &&
              kRecoverByReset == NVML_GPU_RECOVERY_ACTION_GPU_RESET &&
              kRecoverByReboot == NVML_GPU_RECOVERY_ACTION_NODE_REBOOT);
static_assert(kInsufficientPower == NVML_ERROR_INSUFFICIENT_POWER && kDriverNotLoaded == NVML_ERROR_DRIVER_NOT_LOADED);
static_assert(kTimeout == NVML_ERROR_TIMEOUT && kIrqIssue == NVML_ERROR_IRQ_ISSUE);
static_assert(kGpuNotFound == NVML_ERROR_GPU_NOT_FOUND && kUnknown == NVML_ERROR_UNKNOWN);
static_assert(kNotFound == NVML_ERROR_NOT_FOUND);

static_assert(offsetof(nvmlMemory_t, total) == offsetof(Memory, total));
static_assert(offsetof(nvmlPciInfo_t, busId) == offsetof(PciInfo, bus_id));
static_assert(offsetof(nvmlProcessInfo_t, pid) == offsetof(ProcessInfo, pid));
static_assert(offsetof(nvmlProcessInfo_t, usedGpuMemory) == offsetof(ProcessInfo, used_memory));
static_assert(offsetof(nvmlPciInfo_t, pciDeviceId) == offsetof(PciInfo, device_id));
static_assert(offsetof(nvmlGpuInstanceProfileInfo_t, sliceCount) == offsetof(GpuProfileInfo, slices));
static_assert(offsetof(nvmlGpuInstanceProfileInfo_t, instanceCount) == offsetof(GpuProfileInfo, most));
static_assert(offsetof(nvmlGpuInstanceProfileInfo_t, multiprocessorCount) == offsetof(GpuProfileInfo, multiprocessors));
static_assert(offsetof(nvmlGpuInstanceProfileInfo_t, ofaCount) == offsetof(GpuProfileInfo, ofa_engines));
static_assert(offsetof(nvmlGpuInstanceProfileInfo_t, memorySizeMB) == offsetof(GpuProfileInfo, mebibytes));
static_assert(offsetof(nvmlGpuInstanceInfo_t, id) == offsetof(GpuInstanceInfo, id));
static_assert(offsetof(nvmlGpuInstanceInfo_t, placement) == offsetof(GpuInstanceInfo, placement));
static_assert(offsetof(nvmlComputeInstanceProfileInfo_t, sliceCount) == offsetof(ComputeProfileInfo, slices));
static_assert(offsetof(nvmlComputeInstanceProfileInfo_t, instanceCount) == offsetof(ComputeProfileInfo, most));
static_assert(offsetof(nvmlEventData_t, eventData) == offsetof(EventData, xid));
static_assert(offsetof(nvmlComputeInstanceProfileInfo_t, multiprocessorCount) ==
              offsetof(ComputeProfileInfo, multiprocessors));

// The header declares this older function only when it leaves out the current names.
static_assert(std::is_same_v<nvmlProcessInfo_v2_t, nvmlProcessInfo_t>);
[[maybe_unused]] nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t, unsigned*,
                                                                      nvmlProcessInfo_v2_t*) {  // NOLINT
  return NVML_SUCCESS;
}

#define BERTH_CHECK(member, symbol, parameters) \
  static_assert(std::is_same_v<OursFor<decltype(symbol)>, Code parameters>);
BERTH_NVML_FUNCTIONS(BERTH_CHECK)

static_assert(kSuccess == NVML_SUCCESS && kInsufficientSize == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(kFunctionNotFound == NVML_ERROR_FUNCTION_NOT_FOUND && kGpuIsLost == NVML_ERROR_GPU_IS_LOST);
static_assert(kInvalidArgument == NVML_ERROR_INVALID_ARGUMENT && kNotSupported == NVML_ERROR_NOT_SUPPORTED);
static_assert(kNoPermission == NVML_ERROR_NO_PERMISSION && kResetRequired == NVML_ERROR_RESET_REQUIRED);
static_assert(kInUse == NVML_ERROR_IN_USE && kCriticalXid == nvmlEventTypeXidCriticalError);
static_assert(kComputeDefault == NVML_COMPUTEMODE_DEFAULT && kComputeExclusive == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
static_assert(kSinglePcieSwitch == NVML_TOPOLOGY_SINGLE && kMultiplePcieSwitches == NVML_TOPOLOGY_MULTIPLE);
static_assert(kHostBridge == NVML_TOPOLOGY_HOSTBRIDGE && kNumaNode == NVML_TOPOLOGY_NODE &&
              kSystem == NVML_TOPOLOGY_SYSTEM);
static_assert(kLinkEndsAtSwitch == NVML_NVLINK_DEVICE_TYPE_SWITCH && kAffinityScopeNode == NVML_AFFINITY_SCOPE_NODE);
static_assert(kMaxLinks >= NVML_NVLINK_MAX_LINKS);
static_assert(kTextSize >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(kTextSize >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);

}  // namespace
}  // namespace berth::devices::nvml
