#include "checks/claim_checks.h"

#include <algorithm>

#include "manifest/dra/device_catalog.h"

namespace berth::checks {
namespace {

void CheckClaim(const Field& devices, manifest::DeviceCatalog& catalog) {
  manifest::SelectorCache selectors;
  manifest::ReadClaimSpec(devices, selectors);
  const auto written = catalog.Read(devices.value());
  // Without any class, the files are only a part of what the cluster has.
  if (!written->fault.empty() || catalog.classes().empty()) return;
  const manifest::ResolvedClaim& resolved = catalog.Resolve(*written);
  if (!resolved.invalid.empty()) return devices.Warn(resolved.invalid);
  if (!resolved.errors.empty()) return devices.Warn(resolved.errors.begin()->second);
  const std::vector<Field> fields = devices["requests"].Items();
  for (size_t i = 0; i < fields.size(); ++i) {
    std::string mismatch;
    bool has_match = false;
    for (const DeviceRequest& request : resolved.spec->requests[i]) {
      for (const auto& [key, pool] : catalog.pools().all()) {
        for (const NodeDevice& listed : pool.set.devices) {
          const size_t failing = request.FindFailingSelector(*listed.device);
          has_match |= failing == request.selectors.size();
          if (mismatch.empty() && failing >= request.class_selectors && failing < request.selectors.size())
            mismatch = fmt::format("no device matches this; {} has {}", listed.device->id.Title(),
                                   request.selectors[failing]->DescribeInputs(*listed.device));
        }
      }
    }
    if (!has_match && !mismatch.empty()) fields[i].Warn(mismatch);
  }
}

}  // namespace

void CheckClaims(const Loaded& loaded, const Loaded& cluster, Findings& findings) {
  manifest::DeviceCatalog catalog;
  for (const Loaded* layer : {&cluster, &loaded}) {
    for (const auto& [file, object] : layer->skipped) catalog.Set(KeyOf(object), &object);
  }
  for (const auto& [file, value] : loaded.skipped) {
    if (!value["apiVersion"].text().starts_with("resource.k8s.io/")) continue;
    findings.SetFile(file);
    const Field object(value, findings);
    const std::string& kind = value["kind"].text();
    manifest::SelectorCache selectors;
    if (value["apiVersion"].text().ends_with("/v1beta1") && kind != "DeviceClass") {
      object["apiVersion"].Error(fmt::format("berth does not read this version; use {}", manifest::kDraVersion));
    } else if (kind == "ResourceSlice") {
      manifest::ReadResourceSlice(object);
    } else if (kind == "DeviceTaintRule") {
      manifest::ReadDeviceTaintRule(object);
    } else if (kind == "DeviceClass") {
      manifest::ReadDeviceClass(object, selectors);
    } else if (kind == "ResourceClaim" || kind == "ResourceClaimTemplate") {
      CheckClaim((kind == "ResourceClaim" ? object["spec"] : object["spec"]["spec"].Required())["devices"], catalog);
    }
  }
}

}  // namespace berth::checks
