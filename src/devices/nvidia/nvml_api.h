// The part of NVML that berth calls. The library is loaded at run time, so building needs nothing from NVIDIA.
// tests/nvml/declarations_check.cc checks these declarations against NVIDIA's own header.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "base/result.h"

namespace berth::devices::nvml {

using Code = int;
inline constexpr Code kSuccess = 0;
inline constexpr Code kInvalidArgument = 2;
inline constexpr Code kNotSupported = 3;
inline constexpr Code kNoPermission = 4;
inline constexpr Code kNotFound = 6;
inline constexpr Code kInsufficientSize = 7;
inline constexpr Code kInsufficientPower = 8;
inline constexpr Code kDriverNotLoaded = 9;
inline constexpr Code kTimeout = 10;
inline constexpr Code kIrqIssue = 11;
inline constexpr Code kFunctionNotFound = 13;
inline constexpr Code kGpuIsLost = 15;
inline constexpr Code kResetRequired = 16;
inline constexpr Code kInUse = 19;
inline constexpr Code kGpuNotFound = 28;
inline constexpr Code kUnknown = 999;

// Whether a call's code says that the card cannot be reached. Real drivers often give kUnknown for a lost card.
inline bool MeansLost(Code code) {
  return code == kGpuIsLost || code == kResetRequired || code == kUnknown || code == kGpuNotFound ||
         code == kIrqIssue || code == kInsufficientPower || code == kDriverNotLoaded;
}

inline constexpr int kSinglePcieSwitch = 10;
inline constexpr int kMultiplePcieSwitches = 20;
inline constexpr int kHostBridge = 30;
inline constexpr int kNumaNode = 40;
inline constexpr int kSystem = 50;
inline constexpr int kLinkEndsAtSwitch = 2;
inline constexpr unsigned kAffinityScopeNode = 0;
inline constexpr unsigned kMaxLinks = 36;
inline constexpr unsigned kTextSize = 96;
inline constexpr int kComputeDefault = 0;
inline constexpr int kComputeExclusive = 3;
inline constexpr unsigned kCriticalXid = 8;
inline constexpr int kSmClock = 1;
inline constexpr int kMemoryClock = 2;
inline constexpr int kGpuSensor = 0;
inline constexpr unsigned kGpmVersion = 1;
inline constexpr unsigned kGpmBusy = 1;
inline constexpr unsigned kNoInstance = ~0U;
inline constexpr unsigned char kNoFabric = 0;
inline constexpr unsigned char kFabricCompleted = 3;
inline constexpr int kUncorrected = 1;
inline constexpr int kSinceReset = 0;
inline constexpr unsigned kRecoveryActionField = 230;
inline constexpr unsigned kRecoverByReset = 1;
inline constexpr unsigned kRecoverByReboot = 2;
inline constexpr unsigned kRecoverImexDomain = 5;  // This recovery action is not about the card itself.

using Device = struct DeviceHandle*;
using GpuInstance = struct GpuInstanceHandle*;
using ComputeInstance = struct ComputeInstanceHandle*;
using EventSet = struct EventSetHandle*;
using GpmSample = struct GpmSampleHandle*;
using Mask = unsigned long;       // NOLINT(google-runtime-int): NVML's own type.
using Size = unsigned long long;  // NOLINT(google-runtime-int): NVML's own type.

struct Memory {
  Size total;
  Size free;
  Size used;
};

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  std::array<char, 32> bus_id;
};

struct ProcessInfo {
  unsigned pid;
  Size used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct InstancePlacement {
  unsigned start;
  unsigned size;
};

struct GpuProfileInfo {
  unsigned id;
  unsigned peer_to_peer;
  unsigned slices;
  unsigned most;
  unsigned multiprocessors;
  unsigned copy_engines;
  unsigned decoders;
  unsigned encoders;
  unsigned jpeg_engines;
  unsigned ofa_engines;
  Size mebibytes;
};

struct GpuInstanceInfo {
  Device device;
  unsigned id;
  unsigned profile;
  InstancePlacement placement;
};

struct ComputeProfileInfo {
  unsigned id;
  unsigned slices;
  unsigned most;
  unsigned multiprocessors;
  std::array<unsigned, 5> engines;
};

struct EventData {
  Device device;
  Size type;
  Size xid;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct FabricInfo {
  std::array<unsigned char, 16> cluster;
  Code status;  // Valid only once the state is kFabricCompleted.
  unsigned clique;
  unsigned char state;
};

struct FieldValue {
  unsigned field;
  unsigned scope;
  std::array<std::int64_t, 2> times;
  int type;
  Code code;
  unsigned number;  // The value, for a field whose type is unsigned int.
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct MemoryInFull {
  unsigned version = sizeof(MemoryInFull) | (2U << 24U);
  Size total;
  Size reserved;  // Memory that the driver reserves.
  Size free;
  Size used;
};

struct ProcessSample {
  unsigned pid;
  Size microseconds;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
};

struct GpmMetric {
  unsigned id;
  Code code;
  double value;
  std::array<char*, 3> names;
};

struct GpmRequest {
  unsigned version;
  unsigned count;
  GpmSample earlier;
  GpmSample later;
  std::array<GpmMetric, 1024> metrics;  // Oversized, since NVIDIA's array has grown with each release.
};

// X(member, symbol, parameters)
#define BERTH_NVML_FUNCTIONS(X)                                                                                   \
  X(init, nvmlInit_v2, ())                                                                                        \
  X(shutdown, nvmlShutdown, ())                                                                                   \
  X(driver_version, nvmlSystemGetDriverVersion, (char*, unsigned))                                                \
  X(cuda_version, nvmlSystemGetCudaDriverVersion, (int*))                                                         \
  X(set_compute_mode, nvmlDeviceSetComputeMode, (Device, int))                                                    \
  X(set_mig_mode, nvmlDeviceSetMigMode, (Device, unsigned, Code*))                                                \
  X(gpu_profile, nvmlDeviceGetGpuInstanceProfileInfo, (Device, unsigned, GpuProfileInfo*))                        \
  X(placements, nvmlDeviceGetGpuInstancePossiblePlacements_v2, (Device, unsigned, InstancePlacement*, unsigned*)) \
  X(gpu_instances, nvmlDeviceGetGpuInstances, (Device, unsigned, GpuInstance*, unsigned*))                        \
  X(gpu_instance_info, nvmlGpuInstanceGetInfo, (GpuInstance, GpuInstanceInfo*))                                   \
  X(create_gpu_instance, nvmlDeviceCreateGpuInstanceWithPlacement,                                                \
    (Device, unsigned, const InstancePlacement*, GpuInstance*))                                                   \
  X(destroy_gpu_instance, nvmlGpuInstanceDestroy, (GpuInstance))                                                  \
  X(compute_profile, nvmlGpuInstanceGetComputeInstanceProfileInfo,                                                \
    (GpuInstance, unsigned, unsigned, ComputeProfileInfo*))                                                       \
  X(compute_instances, nvmlGpuInstanceGetComputeInstances, (GpuInstance, unsigned, ComputeInstance*, unsigned*))  \
  X(create_compute_instance, nvmlGpuInstanceCreateComputeInstance, (GpuInstance, unsigned, ComputeInstance*))     \
  X(destroy_compute_instance, nvmlComputeInstanceDestroy, (ComputeInstance))                                      \
  X(most_mig_devices, nvmlDeviceGetMaxMigDeviceCount, (Device, unsigned*))                                        \
  X(mig_device, nvmlDeviceGetMigDeviceHandleByIndex, (Device, unsigned, Device*))                                 \
  X(gpu_instance_id, nvmlDeviceGetGpuInstanceId, (Device, unsigned*))                                             \
  X(compute_instance_id, nvmlDeviceGetComputeInstanceId, (Device, unsigned*))                                     \
  X(create_events, nvmlEventSetCreate, (EventSet*))                                                               \
  X(register_events, nvmlDeviceRegisterEvents, (Device, Size, EventSet))                                          \
  X(wait_for_event, nvmlEventSetWait_v2, (EventSet, EventData*, unsigned))                                        \
  X(free_events, nvmlEventSetFree, (EventSet))                                                                    \
  X(count, nvmlDeviceGetCount_v2, (unsigned*))                                                                    \
  X(handle, nvmlDeviceGetHandleByIndex_v2, (unsigned, Device*))                                                   \
  X(name, nvmlDeviceGetName, (Device, char*, unsigned))                                                           \
  X(uuid, nvmlDeviceGetUUID, (Device, char*, unsigned))                                                           \
  X(memory, nvmlDeviceGetMemoryInfo, (Device, Memory*))                                                           \
  X(minor_number, nvmlDeviceGetMinorNumber, (Device, unsigned*))                                                  \
  X(pci, nvmlDeviceGetPciInfo_v3, (Device, PciInfo*))                                                             \
  X(capability, nvmlDeviceGetCudaComputeCapability, (Device, int*, int*))                                         \
  X(mig_mode, nvmlDeviceGetMigMode, (Device, unsigned*, unsigned*))                                               \
  X(cpu_affinity, nvmlDeviceGetCpuAffinity, (Device, unsigned, Mask*))                                            \
  X(memory_affinity, nvmlDeviceGetMemoryAffinity, (Device, unsigned, Mask*, unsigned))                            \
  X(common_ancestor, nvmlDeviceGetTopologyCommonAncestor, (Device, Device, int*))                                 \
  X(link_state, nvmlDeviceGetNvLinkState, (Device, unsigned, int*))                                               \
  X(link_end, nvmlDeviceGetNvLinkRemotePciInfo_v2, (Device, unsigned, PciInfo*))                                  \
  X(link_end_type, nvmlDeviceGetNvLinkRemoteDeviceType, (Device, unsigned, int*))                                 \
  X(utilization, nvmlDeviceGetUtilizationRates, (Device, Utilization*))                                           \
  X(process_samples, nvmlDeviceGetProcessUtilization, (Device, ProcessSample*, unsigned*, Size))                  \
  X(memory_in_full, nvmlDeviceGetMemoryInfo_v2, (Device, MemoryInFull*))                                          \
  X(power, nvmlDeviceGetPowerUsage, (Device, unsigned*))                                                          \
  X(energy, nvmlDeviceGetTotalEnergyConsumption, (Device, Size*))                                                 \
  X(temperature, nvmlDeviceGetTemperature, (Device, int, unsigned*))                                              \
  X(clock, nvmlDeviceGetClockInfo, (Device, int, unsigned*))                                                      \
  X(make_gpm_sample, nvmlGpmSampleAlloc, (GpmSample*))                                                            \
  X(free_gpm_sample, nvmlGpmSampleFree, (GpmSample))                                                              \
  X(sample_instance, nvmlGpmMigSampleGet, (Device, unsigned, GpmSample))                                          \
  X(gpm_metrics, nvmlGpmMetricsGet, (GpmRequest*))                                                                \
  X(fabric, nvmlDeviceGetGpuFabricInfo, (Device, FabricInfo*))                                                    \
  X(remapped_rows, nvmlDeviceGetRemappedRows, (Device, unsigned*, unsigned*, unsigned*, unsigned*))               \
  X(retirement_pending, nvmlDeviceGetRetiredPagesPendingStatus, (Device, int*))                                   \
  X(ecc_errors, nvmlDeviceGetTotalEccErrors, (Device, int, int, Size*))                                           \
  X(fields, nvmlDeviceGetFieldValues, (Device, int, FieldValue*))                                                 \
  X(graphics_processes, nvmlDeviceGetGraphicsRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))              \
  X(processes, nvmlDeviceGetComputeRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))                        \
  X(processes_before_r510, nvmlDeviceGetComputeRunningProcesses_v2, (Device, unsigned*, ProcessInfo*))

// A function that the installed driver lacks answers kFunctionNotFound.
template <class Signature>
class Function;
template <class... Args>
class Function<Code(Args...)> {
 public:
  void Bind(void* symbol) { pointer_ = reinterpret_cast<Code (*)(Args...)>(symbol); }
  Code operator()(Args... args) const { return pointer_ == nullptr ? kFunctionNotFound : pointer_(args...); }

 private:
  Code (*pointer_)(Args...) = nullptr;
};

struct Functions {
#define BERTH_DECLARE(member, symbol, parameters) Function<Code parameters> member;
  BERTH_NVML_FUNCTIONS(BERTH_DECLARE)
#undef BERTH_DECLARE
  const char* (*error_string)(Code) = nullptr;
  std::shared_ptr<void> library;

  [[nodiscard]] std::string Describe(Code code) const;
};

inline constexpr const char* kLibrary = "libnvidia-ml.so.1";
// Loads NVML without initialising it. The library stays loaded for as long as a copy of the result exists.
Result<Functions> Load(const std::string& path);

}  // namespace berth::devices::nvml
