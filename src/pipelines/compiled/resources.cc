#include "pipelines/compiled/resources.h"

#include <cctype>

#include "manifest/core/pod_additions.h"
#include "model/feature_discovery.h"
#include "model/queue.h"
#include "pipelines/compiled/values.h"

namespace berth::pipelines {
namespace {

// Maps a cloud's accelerator type, without NVIDIA_ and TESLA_, to values of nvidia.com/gpu.product.
const std::map<std::string, Strings>& Products() {
  static const std::map<std::string, Strings> kProducts{
      {"K80", {"Tesla-K80"}},
      {"P4", {"Tesla-P4"}},
      {"P100", {"Tesla-P100-PCIE-16GB", "Tesla-P100-SXM2-16GB", "Tesla-P100-PCIE-12GB"}},
      {"T4", {"Tesla-T4"}},
      {"V100", {"Tesla-V100-SXM2-16GB", "Tesla-V100-SXM2-32GB", "Tesla-V100-PCIE-16GB", "Tesla-V100-PCIE-32GB"}},
      {"A10", {"NVIDIA-A10", "NVIDIA-A10G"}},
      {"A30", {"NVIDIA-A30"}},
      {"L4", {"NVIDIA-L4"}},
      {"L40S", {"NVIDIA-L40S"}},
      {"A100", {"NVIDIA-A100-SXM4-40GB", "NVIDIA-A100-PCIE-40GB", "NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-80GB-PCIe"}},
      {"A100_40GB", {"NVIDIA-A100-SXM4-40GB", "NVIDIA-A100-PCIE-40GB"}},
      {"A100_80GB", {"NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-80GB-PCIe"}},
      {"H100", {"NVIDIA-H100-80GB-HBM3", "NVIDIA-H100-PCIe", "NVIDIA-H100-NVL"}},
      {"H100_80GB", {"NVIDIA-H100-80GB-HBM3", "NVIDIA-H100-PCIe"}},
      {"H100_MEGA_80GB", {"NVIDIA-H100-80GB-HBM3"}},
      {"H100_NVL", {"NVIDIA-H100-NVL"}},
      {"H200", {"NVIDIA-H200", "NVIDIA-H200-NVL"}},
      {"H200_141GB", {"NVIDIA-H200", "NVIDIA-H200-NVL"}},
      {"B200", {"NVIDIA-B200"}},
      {"B300", {"NVIDIA-B300-SXM6-AC"}}};
  return kProducts;
}

std::string ModelOf(std::string type) {
  for (char& c : type) c = c == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  for (const std::string_view prefix : {"NVIDIA_", "TESLA_"})
    type.erase(0, type.starts_with(prefix) ? prefix.size() : 0);
  return type;
}

Value& AmountsIn(Value& pod, const char* list) {
  return pod.At("spec").At("containers").items().front().At("resources").At(list);
}

void AddAccelerator(const Field& accelerator, const Filler& filler, Value& pod) {
  accelerator.Expect("type count resourceType resourceCount");
  const Field type_field = accelerator[accelerator["resourceType"].filled() ? "resourceType" : "type"];
  const Field count_field = accelerator[accelerator["resourceCount"].filled() ? "resourceCount" : "count"];
  const auto type = filler.Text(type_field);
  const auto text = filler.Text(count_field);
  const auto count = Coerce(text.value_or("1").empty() ? "0" : text.value_or("1"), "NUMBER_INTEGER");
  if (!count || count->AsInt() < 0 || count->AsInt() > kMaxInt32)
    return count_field.Error(fmt::format("the count of accelerators cannot be {}; use a whole number", Quoted(*text)));
  if (type_field.filled() && !count_field.filled())
    type_field.Warn("the step gets no accelerator, since it has a type and no count; call set_accelerator_limit()");
  if (!type || count->AsInt() == 0) return;
  const bool is_resource = type->find('/') != std::string::npos;
  if (const auto products = Products().find(ModelOf(*type)); products != Products().end()) {
    manifest::RequireOfNodes(
        pod, Value::Map({{"key", kProductLabel}, {"operator", "In"}, {"values", Value::Of(products->second)}}));
  } else if (!is_resource && !type->empty() && ModelOf(*type) != "GPU") {
    return type_field.Error(
        fmt::format("berth knows no accelerator {}; use a resource such as nvidia.com/gpu, or NVIDIA_ and one of {}",
                    Quoted(*type), Join(KeysOf(Products()), ", ")));
  }
  Value& amount = AmountsIn(pod, "limits").At(is_resource ? *type : kGpu) = count->text();
  amount.set_position(type_field.value().position());
}

// Kubeflow's deprecated fields count CPU in cores, and memory in units of 10^9 bytes.
void AddAmount(const Field& fresh, const Field& old, const char* resource, const char* list, const Filler& filler,
               Value& pod) {
  const Field& field = fresh.filled() ? fresh : old;
  std::string text = filler.Text(field).value_or("");
  if (text.empty() || text == "null") return;
  if (!fresh.filled()) {
    const auto number = ParseNumber(text);
    if (!number) return old.Error(fmt::format("{} is {}; write it as a number", old.name(), Quoted(text)));
    text = CountsBytes(resource) ? fmt::format("{:.0f}", *number * 1e9) : fmt::format("{:.0f}m", *number * kMilli);
  }
  (AmountsIn(pod, list).At(resource) = text).set_position(field.value().position());
}

}  // namespace

void AddResources(const Field& resources, const Filler& filler, Value& pod) {
  resources.Expect(
      "cpuLimit cpuRequest memoryLimit memoryRequest resourceCpuLimit resourceCpuRequest resourceMemoryLimit "
      "resourceMemoryRequest accelerator");
  AddAmount(resources["resourceCpuRequest"], resources["cpuRequest"], kCpu, "requests", filler, pod);
  AddAmount(resources["resourceCpuLimit"], resources["cpuLimit"], kCpu, "limits", filler, pod);
  AddAmount(resources["resourceMemoryRequest"], resources["memoryRequest"], kMemory, "requests", filler, pod);
  AddAmount(resources["resourceMemoryLimit"], resources["memoryLimit"], kMemory, "limits", filler, pod);
  AddAccelerator(resources["accelerator"], filler, pod);
}

}  // namespace berth::pipelines
