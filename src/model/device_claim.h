// What ResourceClaims ask for, and what they hold.
#pragma once

#include "model/device.h"

namespace berth::inline model {

inline constexpr int kMaxDevicesOfClaim = 32;

// A CEL expression about a device. Any thread may use it.
class DeviceSelector {
 public:
  virtual ~DeviceSelector() = default;

  [[nodiscard]] virtual const std::string& expression() const = 0;
  [[nodiscard]] virtual Result<bool> Matches(const Device& device) const = 0;
  // The device's values that the expression reads, as in `memory 81559Mi`.
  [[nodiscard]] virtual std::string DescribeInputs(const Device& device) const = 0;
};

// A request, or one of its alternatives, together with its DeviceClass.
struct DeviceRequest {
  static constexpr int kAll = -1;

  std::string name;  // "gpu", or "gpu/large" for an alternative.
  std::string device_class;
  std::vector<std::shared_ptr<const DeviceSelector>> selectors;  // The class's come first.
  size_t class_selectors = 0;
  std::int64_t count = 1;
  bool admin_access = false;
  std::vector<Toleration> tolerations;
  Resources capacity;    // In thousandths.
  std::string resource;  // The quota that its devices are charged to; empty for none.

  // The index of the first selector that is not true of the device, or the number of selectors.
  [[nodiscard]] size_t FindFailingSelector(const Device& device) const;
  // What it would take of each of the device's capacities. Nothing if the device has too little.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> ConsumedOf(const Device& device) const;
  // A taint of the device that it does not tolerate, or null.
  [[nodiscard]] const Taint* FindTaint(const NodeDevice& device) const;
};

struct DeviceConstraint {
  std::string attribute;
  bool is_distinct = false;  // The values must all differ, and not all match.
  Strings requests;          // Empty for all.

  [[nodiscard]] bool Covers(const DeviceRequest& request) const;
};

struct ClaimSpec {
  std::vector<std::vector<DeviceRequest>> requests;  // Each has its alternatives, the preferred first.
  std::vector<DeviceConstraint> constraints;
};

struct HeldDevice {
  std::string request;
  DeviceId id;
  bool admin_access = false;
  Resources consumed;  // Of a shared device, by DeviceCapacity::name.
  std::int64_t nano_gpus = 0;
  std::string gpu_uuid;
  std::string resource;     // See DeviceRequest::resource.
  std::int64_t charge = 0;  // In quota units.

  bool operator==(const HeldDevice&) const = default;
};

// Requires that `consumed` has an amount for each capacity of a shared device.
HeldDevice HoldDevice(const DeviceRequest& request, const NodeDevice& device,
                      const std::vector<std::int64_t>& consumed);

struct HeldClaim {
  // "namespace/name". Pods that hold a claim of one name hold its devices once. The engine leaves it empty for a claim
  // that is the pod's alone.
  std::string name;
  bool is_extended = false;  // It stands for extended resources, each of which is the name of a request.
  std::vector<HeldDevice> devices;

  bool operator==(const HeldClaim&) const = default;
  [[nodiscard]] bool HasDevicesOf(const HeldClaim& other) const;
  [[nodiscard]] std::int64_t CountNanoGpus() const;
  [[nodiscard]] std::int64_t ChargeTo(std::string_view resource) const;
};

// The GPUs of these claims, in thousandths, rounded up.
std::int64_t MilliGpusOf(const std::vector<HeldClaim>& claims);

struct ClaimNeed {
  HeldClaim claim;                        // Has devices only if it is allocated already.
  std::shared_ptr<const ClaimSpec> spec;  // Null if it is allocated already.
};

// All claims of one pod.
struct ClaimNeeds {
  std::vector<ClaimNeed> claims;
  Resources least_charges;  // In quota units, for each resource that it may be charged.
  Strings gpu_resources;    // Those of them that stand for GPUs.
  std::int64_t least_milli_gpus = 0;
  std::int64_t most_milli_gpus = 0;
  bool has_names = false;          // Another pod may hold one of the claims.
  bool is_settled = false;         // The pod runs already, and gets no claim for its extended resources but those here.
  bool in_compute_domain = false;  // Its node will also run the domain's daemon.
  std::uint64_t hash = 0;
};

}  // namespace berth::inline model
