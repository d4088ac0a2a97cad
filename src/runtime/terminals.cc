#include "runtime/terminals.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/event_loop.h"

namespace berth::runtime {
namespace {

using Session = std::vector<ProcessStat>;

// A terminal's input mode: canonical (kLines) or raw (kKeys). Only interactive programs use raw mode.
enum class Mode : std::uint8_t { kUnknown, kLines, kKeys };

// The process controls where its descriptors point, so the file is opened only once it is known to be the terminal.
Mode ModeAt(const ProcessStat& process, int stream) {
  const std::string link = fmt::format("/proc/{}/fd/{}", process.pid, stream);
  std::error_code ignored;
  if (!std::filesystem::read_symlink(link, ignored).string().starts_with("/dev/pts/")) return Mode::kUnknown;
  const auto place = OpenFile(link, O_PATH);
  struct stat about{};
  if (!place || fstat(place->get(), &about) != 0 || !S_ISCHR(about.st_mode) || about.st_rdev != process.terminal)
    return Mode::kUnknown;
  const auto device = OpenFile(fmt::format("/proc/self/fd/{}", place->get()), O_RDONLY | O_NOCTTY | O_NONBLOCK);
  termios modes{};
  if (!device || tcgetattr(device->get(), &modes) != 0) return Mode::kUnknown;
  return (modes.c_lflag & ICANON) != 0 ? Mode::kLines : Mode::kKeys;
}

Mode ModeOf(const Session& session) {
  for (const ProcessStat& process : session) {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      const Mode mode = process.terminal != 0 ? ModeAt(process, stream) : Mode::kUnknown;
      if (mode != Mode::kUnknown) return mode;
    }
  }
  return Mode::kUnknown;
}

// Whether the process is a running foreground command. bash, zsh and fish use raw mode at the prompt, so canonical mode
// means that they are busy. For other shells, only their children count.
bool IsCommand(const ProcessStat& process, Mode mode) {
  if (!process.is_in_foreground || mode == Mode::kKeys) return false;
  if (Contains({"bash", "zsh", "fish"}, process.name)) return mode == Mode::kLines;
  return !Contains({"sh", "ash", "dash", "ksh", "mksh", "csh", "tcsh", "su", "sudo"}, process.name);
}

std::string BytesWrittenBy(pid_t pid) {
  const Strings words = Words(ReadFile(fmt::format("/proc/{}/io", pid)).value_or(""));
  const auto name = std::ranges::find(words, "wchar:");
  return words.end() - name > 1 ? name[1] : "";
}

Activity ActivityOf(const Session& session) {
  const Mode mode = ModeOf(session);
  bool is_busy = false;
  std::string state;
  for (const ProcessStat& process : session) {
    is_busy |= IsCommand(process, mode);
    state += fmt::format("{} {} {},", process.pid, process.cpu_time / Seconds(1), BytesWrittenBy(process.pid));
  }
  return {is_busy, fmt::format("{:016x}", StableHash(state))};
}

}  // namespace

void TerminalWatch::FindComputing(const Sessions& sessions) {
  constexpr int kPartOfACore = 5;
  const Duration passed = Uptime() - measured_at_;
  if (passed < Seconds(1)) return;
  measured_at_ += passed;
  auto before = std::exchange(cpu_times_, {});
  computing_.clear();
  for (const auto& [leader, session] : sessions) {
    for (const ProcessStat& process : session) cpu_times_[leader] += process.cpu_time;
    if (cpu_times_[leader] - before[leader] > passed / kPartOfACore) computing_.insert(leader);
  }
}

Terminals TerminalWatch::Look(const std::function<std::string(pid_t)>& pod_of) {
  Sessions sessions;
  for (const pid_t pid : AllProcesses()) {
    if (auto process = StatOf(pid); process && !process->has_ended)
      sessions[process->session].push_back(std::move(*process));
  }
  FindComputing(sessions);
  Terminals terminals;
  for (const auto& [leader, session] : sessions) {
    const auto has_terminal = [](const ProcessStat& process) { return process.terminal != 0; };
    const bool is_left_behind = leader != 0 && std::ranges::count(session, leader, &ProcessStat::pid) == 0;
    const bool belongs_to_terminal = is_left_behind || std::ranges::any_of(session, has_terminal);
    const std::string pod = belongs_to_terminal || computing_.contains(leader) ? pod_of(session.front().pid) : "";
    if (!pod.empty()) terminals[pod].Add(belongs_to_terminal ? ActivityOf(session) : Activity{.is_busy = true});
  }
  return terminals;
}

}  // namespace berth::runtime
