// The cards that have failed under one workload, and whether the workload is to blame. A program can make one card
// after another fail, and would take out the whole fleet if each fault only sent it back to its queue.
#pragma once

#include <string>

#include "base/clock.h"
#include "base/text.h"

namespace berth::inline api {

enum class FaultVerdict : std::uint8_t {
  kFreeRetry,  // First card to fail under the workload: it is requeued at no cost.
  kFailure,    // Second card: its pods fail, which spends retries.
  kFinal,      // Third card: a Job fails, and any other owner's pods are held.
};

struct GpuFault {
  std::string gpu;  // See NameFailure().
  Time pod_started;
  Time now;
  std::int64_t gpus_held = 1;  // GPUs held by the whole workload.
};

class GpuFaultRecord {
 public:
  GpuFaultRecord() = default;
  // Parses the output of Write(). Any other text gives an empty record.
  explicit GpuFaultRecord(const std::string& text);
  [[nodiscard]] std::string Write() const;

  // A fault counts only if its GPU is not yet recorded and its pod started after the last counted fault, so GPUs that
  // fail together count once. The record resets after 1,000 GPU-hours, as large jobs often hit real hardware faults.
  FaultVerdict Note(const GpuFault& fault);

  [[nodiscard]] FaultVerdict verdict() const;
  // Whether the workload's new pods get kGpuFaultsAnnotation, which keeps two such workloads off the same GPU.
  [[nodiscard]] bool IsRecent(Time now) const { return !gpus_.empty() && now - last_ < std::chrono::hours(24); }
  // A message saying that the workload likely caused the faults. Not for the verdict kFreeRetry.
  [[nodiscard]] std::string DescribeBlame() const;
  // Why the pods of an owner with the verdict kFinal wait.
  [[nodiscard]] std::string DescribeHold() const;

 private:
  Strings gpus_;
  Time last_{};
};

}  // namespace berth::inline api
