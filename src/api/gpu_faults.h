// The cards that have failed under one workload, and whether the workload is to blame. A program can make one card
// after another fail, and would take out the whole fleet if each fault only sent it back to its queue.
#pragma once

#include <string>

#include "base/clock.h"
#include "base/text.h"

namespace berth::inline api {

enum class FaultVerdict : std::uint8_t {
  kFreeRetry,  // The first card.
  kFailure,    // The second: its pods fail, which spends retries.
  kFinal,      // The third: a Job fails, and any other owner's pods are held.
};

struct GpuFault {
  std::string gpu;  // See NameFailure().
  Time pod_started;
  Time now;
  std::int64_t gpus_held = 1;  // By the whole workload.
};

class GpuFaultRecord {
 public:
  GpuFaultRecord() = default;
  // Takes what Write() gave. Any other text is an empty record.
  explicit GpuFaultRecord(const std::string& text);
  [[nodiscard]] std::string Write() const;

  // A fault counts if its card is another, and its pod started after the last fault that counted: cards that fail
  // together count once. All is forgotten after 1,000 GPU-hours, since a large job meets honest faults often.
  FaultVerdict Note(const GpuFault& fault);

  [[nodiscard]] FaultVerdict verdict() const;
  // Whether new pods of the workload are to have kGpuFaultsAnnotation, which keeps them from other such pods.
  [[nodiscard]] bool IsRecent(Time now) const { return !gpus_.empty() && now - last_ < std::chrono::hours(24); }
  // For a verdict other than kFreeRetry.
  [[nodiscard]] std::string DescribeBlame() const;
  // Why the pods of an owner with the verdict kFinal wait.
  [[nodiscard]] std::string DescribeHold() const;

 private:
  Strings gpus_;
  Time last_{};
};

}  // namespace berth::inline api
