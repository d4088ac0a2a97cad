#include "runtime/terminals.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <pty.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/event_loop.h"
#include "base/process.h"

namespace berth::testing {
namespace {

// A real shell on a real terminal, as pod `lab`.
class Terminal : public ::testing::TestWithParam<const char*> {
 protected:
  Terminal() {
    int keyboard = -1;
    shell_ = forkpty(&keyboard, nullptr, nullptr, nullptr);
    if (shell_ == 0) {
      signal(SIGINT, SIG_DFL);
      const std::array<const char*, 4> environment{"PATH=/usr/bin:/bin", "PS1=ready>", tag_.c_str()};
      execle("/bin/sh", "sh", "-c", GetParam(), nullptr, environment.data());
      _exit(127);
    }
    keyboard_ = Fd(keyboard);
    Expect("ready>");
  }
  ~Terminal() override {
    for (const pid_t pid : AllProcesses()) {
      if (IsOwn(pid)) kill(pid, SIGKILL);
    }
    waitpid(shell_, nullptr, 0);
  }

  void Type(const std::string& keys) { ASSERT_TRUE(WriteAll(keyboard_.get(), keys)); }
  void Expect(std::string_view output) {
    std::string seen;
    for (char next = 0; !seen.ends_with(output) && read(keyboard_.get(), &next, 1) == 1;) seen += next;
    ASSERT_TRUE(seen.ends_with(output)) << seen;
  }
  Activity Look() {
    return watch_.Look([&](pid_t pid) { return IsOwn(pid) ? "lab" : ""; })["lab"];
  }
  static bool Eventually(const std::function<bool()>& holds) {
    for (const Duration until = Uptime() + Seconds(60); Uptime() < until; usleep(10'000)) {
      if (holds()) return true;
    }
    return false;
  }
  bool Runs(const char* name) {
    const auto is_it = [&](pid_t pid) { return IsOwn(pid) && StatOf(pid).value_or(ProcessStat{}).name == name; };
    return Eventually([&] { return std::ranges::any_of(AllProcesses(), is_it); });
  }
  void AwaitExit() const { waitid(P_PID, shell_, nullptr, WEXITED | WNOWAIT); }

 private:
  [[nodiscard]] bool IsOwn(pid_t pid) const {
    return ReadFile(fmt::format("/proc/{}/environ", pid)).value_or("").find(tag_) != std::string::npos;
  }

  std::string tag_ = fmt::format("TERMINAL_OF={}.", getpid());
  pid_t shell_;
  Fd keyboard_;
  runtime::TerminalWatch watch_;
};

TEST_P(Terminal, IsBusyOnlyWhileASilentCommandRuns) {
  const Activity prompt = Look();
  EXPECT_FALSE(prompt.is_busy);
  EXPECT_NE(prompt.mark, "");
  EXPECT_TRUE(Eventually([&] { return Look().mark == Look().mark; }));
  Type("sleep 1000\n");
  ASSERT_TRUE(Runs("sleep"));
  EXPECT_TRUE(Look().is_busy);
  Type("\x03");
  Expect("ready>");
  EXPECT_FALSE(Look().is_busy);
}

TEST_P(Terminal, AProgramThatWaitsForKeysIsNoCommand) {
  Type("stty -icanon; cat\n");
  ASSERT_TRUE(Runs("cat"));
  EXPECT_FALSE(Look().is_busy);
}

TEST_P(Terminal, WorkInTheBackgroundShowsEvenOnceItIsClosed) {
  Type("nohup md5sum /dev/zero >/dev/null 2>&1 &\n");
  ASSERT_TRUE(Runs("md5sum"));
  Type("exit\n");
  AwaitExit();
  const Activity before = Look();
  EXPECT_FALSE(before.is_busy);
  EXPECT_TRUE(Eventually([&] { return Look().mark != before.mark; }));
}

TEST_P(Terminal, WritingShowsWhereverItGoes) {
  Type("stty -icanon -echo; cat >/dev/null\n");
  ASSERT_TRUE(Runs("cat"));
  const Activity before = Look();
  Type("x");
  EXPECT_TRUE(Eventually([&] { return Look().mark != before.mark; }));
}

TEST_P(Terminal, WhatHasCutItselfLooseCountsOnlyWhileItComputes) {
  Type("setsid -f sleep 1000\n");
  ASSERT_TRUE(Runs("sleep"));
  EXPECT_TRUE(Eventually([&] { return !Look().is_busy; }));
  Type("setsid -f md5sum /dev/zero; exit\n");
  ASSERT_TRUE(Runs("md5sum"));
  AwaitExit();
  EXPECT_TRUE(Eventually([&] { return Look().is_busy; }));
}

using Bash = Terminal;

TEST_P(Bash, IsBusyWhileItWaitsForItsJobs) {
  Type("sleep 1000 & wait\n");
  ASSERT_TRUE(Runs("sleep"));
  EXPECT_TRUE(Eventually([&] { return Look().is_busy; }));
}

constexpr const char* kBash = "PS1='ready>' exec bash --norc +o history";
INSTANTIATE_TEST_SUITE_P(Shells, Bash, ::testing::Values(kBash));
INSTANTIATE_TEST_SUITE_P(Shells, Terminal, ::testing::Values("exec sh", kBash));

}  // namespace
}  // namespace berth::testing
