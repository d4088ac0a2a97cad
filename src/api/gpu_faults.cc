#include "api/gpu_faults.h"

#include <algorithm>

#include "document/json.h"

namespace berth::inline api {

GpuFaultRecord::GpuFaultRecord(const std::string& text) {
  if (text.empty()) return;
  const Value record = ParseJson(text).value_or(Value());
  gpus_ = record["gpus"].AsStrings();
  last_ = Time(Duration(std::max<std::int64_t>(record["lastMs"].AsInt(), 0)));
}

std::string GpuFaultRecord::Write() const {
  return ToJson(Value::Map({{"gpus", Value::Of(gpus_)}, {"lastMs", last_.time_since_epoch().count()}}));
}

FaultVerdict GpuFaultRecord::Note(const GpuFault& fault) {
  constexpr Duration kRemembered = std::chrono::hours(1000);
  if (verdict() == FaultVerdict::kFinal) return verdict();
  if (fault.now - last_ > kRemembered / std::max<std::int64_t>(fault.gpus_held, 1)) gpus_.clear();
  if (gpus_.empty() || (fault.pod_started > last_ && !Contains(gpus_, fault.gpu))) {
    gpus_.push_back(fault.gpu);
    last_ = fault.now;
  }
  return verdict();
}

FaultVerdict GpuFaultRecord::verdict() const {
  if (gpus_.size() < 2) return FaultVerdict::kFreeRetry;
  return gpus_.size() == 2 ? FaultVerdict::kFailure : FaultVerdict::kFinal;
}

std::string GpuFaultRecord::DescribeBlame() const {
  return fmt::format("{} GPUs have failed under this job, one after another, so it is the likely cause", gpus_.size());
}

std::string GpuFaultRecord::DescribeHold() const {
  return DescribeBlame() + "; mend it, and change its pod template or create it anew";
}

}  // namespace berth::inline api
