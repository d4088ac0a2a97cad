// The makers of GPUs, and the resources by which a pod asks for theirs. berth chooses NVIDIA's cards itself. The GPUs
// of any other vendor it counts, and the kubelet chooses them.
#pragma once

#include <array>
#include <string_view>

#include "model/quantity.h"
#include "model/selector.h"

namespace berth::inline model {

struct GpuVendor {
  std::string_view resource;       // One whole GPU.
  std::string_view product_label;  // On a node: the model of its GPUs,
  char blank;                      // with this in place of each blank.
};
inline constexpr std::array<GpuVendor, 2> kGpuVendors{
    {{kGpu, "nvidia.com/gpu.product", '-'}, {"amd.com/gpu", "amd.com/gpu.product-name", '_'}}};

// Whole GPUs, also of a vendor that is not listed.
inline bool IsWholeGpuResource(std::string_view resource) { return resource.ends_with("/gpu"); }
// The one test for "is a GPU": whole ones, time slots and MIG instances.
inline bool IsGpuResource(std::string_view resource) {
  return IsWholeGpuResource(resource) || resource.starts_with(kGpu) || resource.starts_with("nvidia.com/mig-");
}
// The whole GPUs among these, in thousandths.
std::int64_t MilliGpusIn(const Resources& resources);
// "AMD Instinct MI300X OAM"; empty if no label says.
std::string GpuProductOf(const Labels& node_labels);

}  // namespace berth::inline model
