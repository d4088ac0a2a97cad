// The devices that drivers publish in ResourceSlices, for Dynamic Resource Allocation (DRA).
#pragma once

#include <memory>
#include <optional>

#include "model/link.h"
#include "model/quantity.h"
#include "model/selector.h"

namespace berth::inline model {

// A pointer to an immutable value, which compares by the value's `hash`. Null counts as 0.
template <class T>
class Hashed {
 public:
  Hashed() = default;
  explicit Hashed(T value) : value_(std::make_shared<const T>(std::move(value))) {}

  explicit operator bool() const { return value_ != nullptr; }
  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_.get(); }
  [[nodiscard]] std::uint64_t hash() const { return value_ ? value_->hash : 0; }
  bool operator==(const Hashed& other) const { return hash() == other.hash(); }
  auto operator<=>(const Hashed& other) const { return hash() <=> other.hash(); }

 private:
  std::shared_ptr<const T> value_;
};

// The nodes with one value of this label are joined by NVLink.
inline constexpr const char* kCliqueLabel = "nvidia.com/gpu.clique";
inline constexpr const char* kPcieRootAttribute = "resource.kubernetes.io/pcieRoot";
inline constexpr std::int64_t kNanoPerGpu = 1'000'000'000;

struct DeviceId {
  std::string driver;
  std::string pool;
  std::string name;

  auto operator<=>(const DeviceId&) const = default;
  [[nodiscard]] std::string Title() const { return driver + "/" + pool + "/" + name; }
};

struct DeviceAttribute {
  enum class Type : std::uint8_t { kString, kInt, kBool, kVersion };
  Type type = Type::kString;
  std::string text;

  bool operator==(const DeviceAttribute&) const = default;
};

// All amounts are in thousandths.
struct DeviceCapacity {
  std::string name;  // As the driver wrote it, perhaps without a domain.
  std::int64_t amount = 0;
  std::optional<std::int64_t> by_default;
  std::vector<std::int64_t> valid_values;  // Ascending.
  std::int64_t least = 0;
  std::int64_t most = kSaturated;
  std::int64_t step = 0;

  // What a request for so much takes, by the request policy. Nothing if the device could never give it.
  [[nodiscard]] std::optional<std::int64_t> Consumed(std::optional<std::int64_t> asked) const;
};

struct Device {
  DeviceId id;
  std::map<std::string, DeviceAttribute, std::less<>> attributes;  // By name with its domain, as is `capacity`.
  std::map<std::string, DeviceCapacity, std::less<>> capacity;
  bool is_shared = false;  // allowMultipleAllocations
  std::string unhonoured;  // A field that keeps berth from allocating it, or "".
  // The nodes that reach it: the one of this name, or else those that match both selectors.
  std::string node_name;
  Selector node_labels;
  Selector node_fields;

  // Gives the name the driver's domain, if it has none.
  [[nodiscard]] std::string Qualify(std::string_view name) const;
  // The text of the attribute, or "". Its name may lack the driver's domain.
  [[nodiscard]] const std::string& Text(std::string_view attribute) const;
};

// A device as one node has it.
struct NodeDevice {
  std::shared_ptr<const Device> device;
  std::vector<Taint> taints;
  std::vector<std::pair<int, std::int64_t>> counters;  // What it consumes, by index in DeviceSet::amounts.
  int first_capacity = 0;                              // Where a shared device's capacities begin there.
  bool is_local = true;                                // No other node has it, or its counters.
  bool is_reachable = true;                            // If not, it is listed for its counters alone.
  int gpu = -1;                // The index in DeviceSet::gpus of the card that it is, or is part of.
  std::int64_t nano_gpus = 0;  // How much of a card it is. 0 for a device that is no GPU.
};

struct DeviceGpu {
  std::string uuid;  // Or another name for the card, if the driver gives none.
  std::string product;
  Bytes memory;
};

struct DeviceRequest;

// The devices of one node.
struct DeviceSet {
  std::vector<NodeDevice> devices;    // Sorted by id.
  std::vector<std::int64_t> amounts;  // The totals of all counters, and of the capacities of shared devices.
  std::vector<DeviceGpu> gpus;        // In the order of Node::cards, if berth knows those.
  GpuTopology links;                  // Between `gpus`.
  // The extended resources that only these devices give. Each has the request that stands for it, if a class has its
  // name.
  std::map<std::string, std::shared_ptr<const DeviceRequest>, std::less<>> resources;
  bool has_incomplete_pool = false;
  bool has_parts = false;  // Some device is less than a card, or is shared.
  std::uint64_t hash = 0;

  // The device's index, or -1.
  [[nodiscard]] int Find(const DeviceId& id) const;
};

// An amount in thousandths, as Kubernetes writes it: "81559Mi".
std::string FormatCapacity(std::int64_t milli);
// "nvidia.com/gpu" for the driver gpu.nvidia.com, and so for any vendor. Empty for a driver of other devices.
std::string GpuResourceOfDriver(std::string_view driver);

}  // namespace berth::inline model
