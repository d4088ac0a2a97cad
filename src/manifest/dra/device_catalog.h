// What claims refer to: DeviceClasses, templates, the published devices, and the quota that each class is charged to.
#pragma once

#include "api/object.h"
#include "manifest/dra/device_pools.h"
#include "manifest/dra/resource_claim.h"

namespace berth::manifest {

// On a DeviceClass: the resource under which queues are charged for its devices.
inline constexpr const char* kQuotaResourceAnnotation = "berth.dev/quota-resource";

// Whether DeviceCatalog::Set() has a use for the object.
bool IsForDeviceCatalog(const Value& object);

struct DeviceClass {
  std::vector<std::shared_ptr<const DeviceSelector>> selectors;
  Value config;
  std::string extended_resource;
  std::string quota_resource;
  std::string created;
  std::string fault;
  std::uint64_t hash = 0;
};

DeviceClass ReadDeviceClass(const Field& object, SelectorCache& selectors);

// A claim with its classes looked up, and what it would cost among the devices that exist.
struct ResolvedClaim {
  std::shared_ptr<const ClaimSpec> spec;
  ClaimNeeds needs;  // Without `claims`.
  std::string invalid;
  StringMap errors;  // Why a selector cannot be evaluated, by node; under "" for a network device.
  bool has_admin_access = false;
};

class DeviceCatalog {
 public:
  // Takes any object, or null once it is gone. Returns the nodes whose devices may have changed; nothing for all.
  std::optional<Strings> Set(const ObjectKey& key, const Value* object);
  // Rises whenever Resolve() or FindTemplate() may answer differently.
  [[nodiscard]] std::int64_t version() const { return version_; }

  // Equal texts give the same object.
  std::shared_ptr<const WrittenClaim> Read(const Value& devices);
  [[nodiscard]] std::shared_ptr<const WrittenClaim> FindTemplate(const std::string& ns, const std::string& name) const;
  // Valid until the next Set().
  [[nodiscard]] const ResolvedClaim& Resolve(const WrittenClaim& written) const;
  // What an allocated claim holds, with its charges.
  [[nodiscard]] HeldClaim Describe(const std::string& name, const ResourceClaim& claim) const;

  // Sets the node's devices, and counts those that no device plugin offers among its allocatable resources.
  void Attach(Node& node) const;
  // The same for a node that is yet to be bought, if it has kDraPluginLabel. Its cards then become devices.
  void AttachExpected(Node& node) const;

  [[nodiscard]] const DevicePools& pools() const { return pools_; }
  [[nodiscard]] const std::map<std::string, DeviceClass>& classes() const { return classes_; }
  // The class that an extended resource stands for, or "".
  [[nodiscard]] std::string ClassOfResource(std::string_view resource) const;

 private:
  void SetMappings(const ObjectKey& key, const Value* object);
  void Attach(Node& node, DeviceSet set) const;
  [[nodiscard]] DeviceRequest WithClass(DeviceRequest request) const;
  [[nodiscard]] ClaimNeeds Survey(DeviceRequest& request, ResolvedClaim& resolved) const;
  [[nodiscard]] std::string QuotaResourceOf(const std::string& device_class) const;

  DevicePools pools_;
  SelectorCache selectors_;
  std::map<std::string, DeviceClass> classes_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const WrittenClaim>> templates_;
  std::map<ObjectKey, StringMap> mappings_;  // By Kueue's Configuration: the resource of each class.
  std::map<std::uint64_t, std::shared_ptr<const WrittenClaim>> written_;
  size_t written_kept_ = 0;
  mutable std::map<std::uint64_t, ResolvedClaim> resolved_;
  std::int64_t version_ = 0;
};

// Adds the figures of another claim of the same pod.
void AddFigures(ClaimNeeds& sum, const ClaimNeeds& more);

}  // namespace berth::manifest
