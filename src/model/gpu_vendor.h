// GPU vendors, and the resource names by which pods request their GPUs. berth picks individual NVIDIA cards itself. For
// other vendors it only counts GPUs, and the kubelet picks the devices.
#pragma once

#include <array>
#include <string_view>

#include "model/quantity.h"
#include "model/selector.h"

namespace berth::inline model {

struct GpuVendor {
  std::string_view resource;       // The resource name for one whole GPU.
  std::string_view product_label;  // The node label that holds the GPU model.
  char blank;                      // The character that replaces spaces in that label's value.
};
inline constexpr std::array<GpuVendor, 2> kGpuVendors{
    {{kGpu, "nvidia.com/gpu.product", '-'}, {"amd.com/gpu", "amd.com/gpu.product-name", '_'}}};

// Whether the resource stands for whole GPUs of any vendor, even one not in kGpuVendors.
inline bool IsWholeGpuResource(std::string_view resource) { return resource.ends_with("/gpu"); }
// The only definition of a GPU resource: whole GPUs, time-slicing replicas and MIG instances.
inline bool IsGpuResource(std::string_view resource) {
  return IsWholeGpuResource(resource) || resource.starts_with(kGpu) || resource.starts_with("nvidia.com/mig-");
}
// The sum of the whole-GPU resources in `resources`, in thousandths.
std::int64_t MilliGpusIn(const Resources& resources);
// The GPU model from a node's labels, such as "AMD Instinct MI300X OAM"; empty if no label has it.
std::string GpuProductOf(const Labels& node_labels);

}  // namespace berth::inline model
