#include "manifest/core/gpu_request.h"

#include "api/object.h"

namespace berth::manifest {

MilliGpu ReadGpuFraction(const Field& fraction) {
  if (!fraction) return {};
  const auto quantity = ParseQuantity(fraction.Text());
  const auto micro = ParseQuantity(fraction.Text() + "k");
  const std::int64_t milli = micro ? micro->milli / kMilli : quantity ? quantity->milli : 0;
  if (milli >= 1 && milli <= kMilli) return {milli};
  fraction.Error(fmt::format("gpu-fraction cannot be {}; write a number from 0.001 to 1, such as \"0.25\"",
                             Quoted(fraction.Text())));
  return {};
}

GpuRequest ReadGpuRequest(const Field& annotations) {
  const Field memory = annotations[kGpuMemoryAnnotation];
  const Field fraction = annotations[kGpuFractionAnnotation];
  GpuRequest gpu_request{{{memory.Amount(kMemory)}, ReadGpuFraction(fraction)}};
  if (memory && ParseQuantity(memory.Text()) && gpu_request.share.memory < Mebibytes(1)) {
    memory.Error(
        fmt::format("gpu-memory {} is under 1Mi; give it a unit, as in 10Gi or 2000Mi", Quoted(memory.Text())));
  }
  if (memory && fraction) {
    fraction.Error("gpu-fraction and gpu-memory both give the share of a card; keep one");
    gpu_request.share.fraction = {};
  }
  if (const Field link = annotations[kGpuLinkAnnotation]) {
    gpu_request.link = link.Required().Choice("nvlink numa") == "nvlink" ? Link::kNvLink : Link::kNumaNode;
  }
  if (const Field isolation = annotations[kIsolationAnnotation])
    gpu_request.isolation = EnumNamed<Isolation>(kIsolationNames, isolation.Choice("none memory hardware"));
  if (const Field models = annotations[kGpuModelAnnotation]) {
    constexpr size_t kMaxModels = 16;
    for (const std::string& model : Split(models.Text(), ',')) gpu_request.models.emplace_back(Trim(model));
    if (gpu_request.models.size() > kMaxModels || Contains(gpu_request.models, "")) {
      models.Error(fmt::format("name 1 to {} GPU models, as in L40S,H100", kMaxModels));
      gpu_request.models.clear();
    }
  }
  return gpu_request;
}

}  // namespace berth::manifest
