#include "api/gpu_faults.h"

#include <gtest/gtest.h>

namespace berth {
namespace {

using enum FaultVerdict;

// Times are in hours. The record is written and read between faults, as it is in an annotation.
FaultVerdict Fault(std::string& text, const char* gpu, int started, int now, int gpus_held = 1) {
  const auto at = [](int hour) { return Time(std::chrono::days(20'000) + std::chrono::hours(hour)); };
  GpuFaultRecord record(text);
  const FaultVerdict verdict = record.Note({gpu, at(started), at(now), gpus_held});
  text = record.Write();
  return verdict;
}

TEST(GpuFaults, TheSecondCardCostsARetryAndTheThirdIsFinal) {
  std::string record;
  EXPECT_EQ(Fault(record, "a", 0, 1), kFreeRetry);
  EXPECT_EQ(Fault(record, "b", 2, 3), kFailure);
  EXPECT_EQ(Fault(record, "c", 4, 5), kFinal);
  EXPECT_EQ(Fault(record, "d", 5000, 5001), kFinal);
}

TEST(GpuFaults, OneCardThatKeepsFailingIsTheCardsFault) {
  std::string record;
  for (int hour = 0; hour < 10; hour += 2) EXPECT_EQ(Fault(record, "a", hour, hour + 1), kFreeRetry);
}

TEST(GpuFaults, CardsThatFailUnderOneAttemptCountOnce) {
  std::string record;
  for (const char* gpu : {"a", "b", "c"}) EXPECT_EQ(Fault(record, gpu, 0, 1), kFreeRetry);
}

TEST(GpuFaults, ALargeJobOutlivesAFaultEachDay) {
  std::string record;
  for (int day = 0; day < 30; ++day)
    EXPECT_EQ(Fault(record, std::to_string(day).c_str(), 24 * day + 1, 24 * day + 24, 512), kFreeRetry);
}

TEST(GpuFaults, AnAnnotationThatAUserHasSpoiltIsAnEmptyRecord) {
  for (std::string record : {"{", "[1]", R"({"gpus": 3, "lastMs": -9223372036854775808})"})
    EXPECT_EQ(Fault(record, "a", 0, 1), kFreeRetry);
}

}  // namespace
}  // namespace berth
