#include "monitoring/rightsizing.h"

#include "document/figures.h"
#include "model/gpu_model.h"

namespace berth::monitoring {

void AddSmallerPart(Value& job) {
  constexpr double kHeadroom = 1.1;
  const double memory = kHeadroom * FigureIn(job["mostMemoryBytes"]);
  const double compute = FigureIn(job["mostCompute"]) / 100;
  const auto suggest = [&](std::string fits, double part) {
    job.At("fits") = std::move(fits);
    job.At("gpus") = Figure(part);
    job.At("saving") = Figure(FigureIn(job["cost"]) * (1 - part), 4);
  };
  if (memory == 0 && compute == 0) return suggest("no GPU", 0);
  for (const std::string& name : GpuModelNames()) {
    const GpuModel& model = *FindGpuModel(name);
    const MigGeometry geometry = Join(Split(model.product, '-'), " ") == Join(Split(job["model"].text(), '-'), " ")
                                     ? UsualGeometry(model)
                                     : MigGeometry();
    for (const MigProfile& profile : geometry.profiles()) {
      const double part = profile.compute / static_cast<double>(geometry.profiles().back().compute);
      if (part < 1 && profile.name.find('+') == std::string::npos && compute <= part &&
          memory <= static_cast<double>(profile.memory.value))
        return suggest("--mig " + profile.name, part);
    }
  }
  for (const double part : {0.125, 0.25, 0.5}) {
    if (compute <= part && memory <= part * FigureIn(job["cardMemoryBytes"]))
      return suggest(fmt::format("--gpu-fraction {}", part), part);
  }
}

}  // namespace berth::monitoring
