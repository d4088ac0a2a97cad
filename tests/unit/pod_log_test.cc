#include "runtime/pod_log.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/journal.h"

namespace berth {
namespace {

class PodLog : public ::testing::Test {
 protected:
  std::string ReadNew() {
    std::string text;
    while (reader.ReadSome([&](const runtime::LogRecord& record) { text += record.data; })) {
    }
    return text;
  }

  Fd file{memfd_create("log", 0)};
  runtime::LogWriter writer{file.get(), 4 * runtime::kLogBlockBytes};
  runtime::LogReader reader{Fd(dup(file.get()))};
};

TEST_F(PodLog, GivesBackEveryByteWhereverABlockEnds) {
  for (off_t size = runtime::kLogBlockBytes - 12; size < runtime::kLogBlockBytes + 4; ++size) {
    const std::string data = std::string(size, '\0') + "end";
    writer.Append({1, 0, data});
    writer.Append({2, 7, "x"});
    ASSERT_EQ(ReadNew(), data + "x");
    ASSERT_FALSE(reader.TakeGap());
  }
}

TEST_F(PodLog, WaitsForTheRestOfATornRecord) {
  ASSERT_TRUE(WriteAll(file.get(), std::string_view("\1\0\5\0hel", 7)));
  EXPECT_EQ(ReadNew(), "");
  ASSERT_EQ(pwrite(file.get(), "lo", 2, 7), 2);
  EXPECT_EQ(ReadNew(), "hello");
}

TEST_F(PodLog, DropsItsOldestBlocksAndSaysSo) {
  for (int line = 0; line < 100'000; ++line) writer.Append({1, 0, std::to_string(line) + "\n"});
  const std::string text = ReadNew();
  EXPECT_TRUE(reader.TakeGap());
  EXPECT_TRUE(text.ends_with("\n99998\n99999\n"));
  EXPECT_GT(text.size(), 2 * runtime::kLogBlockBytes);
  EXPECT_LT(text.size(), 5 * runtime::kLogBlockBytes);
}

TEST(Journal, IgnoresALineThatWasCutShort) {
  const runtime::Journal journal = runtime::ParseJournal("pid 7\nexit 0 1\nrestart 0\nexit 0 3\nend 1");
  EXPECT_EQ(journal.pid, 7);
  EXPECT_EQ(journal.containers.at(0).restarts, 1);
  EXPECT_EQ(journal.containers.at(0).exit_code, 3);
  EXPECT_FALSE(journal.end);
}

}  // namespace
}  // namespace berth
