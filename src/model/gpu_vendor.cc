#include "model/gpu_vendor.h"

namespace berth::inline model {

std::int64_t MilliGpusIn(const Resources& resources) {
  Total sum = 0;
  for (const auto& [resource, amount] : resources) sum += IsWholeGpuResource(resource) ? amount : 0;
  return Saturate(sum);
}

std::string GpuProductOf(const Labels& node_labels) {
  for (const GpuVendor& vendor : kGpuVendors) {
    if (const auto label = node_labels.find(vendor.product_label); label != node_labels.end())
      return Join(Split(label->second, vendor.blank), " ");
  }
  return "";
}

}  // namespace berth::inline model
