#include "base/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <map>

namespace berth::inline base {

std::string FormatUser(User user) { return fmt::format("{}:{}", user.uid, user.gid); }

std::optional<User> ParseUser(std::string_view text) {
  const Strings parts = Split(text, ':');
  const auto uid = ParseInt(parts.front());
  const auto gid = ParseInt(parts.back());
  if (parts.size() != 2 || !uid || !gid) return std::nullopt;
  return User{static_cast<uid_t>(*uid), static_cast<gid_t>(*gid)};
}

Login AccountOf(uid_t uid) {
  passwd found{};
  passwd* entry = nullptr;
  std::array<char, 16384> texts;
  getpwuid_r(uid, &found, texts.data(), texts.size(), &entry);
  return entry == nullptr ? Login{std::to_string(uid)} : Login{entry->pw_name, entry->pw_dir, true};
}

Strings GroupsOf(User user) {
  constexpr int kMaxGroups = 4096;
  std::vector<gid_t> ids(kMaxGroups);
  int count = kMaxGroups;
  getgrouplist(AccountOf(user.uid).name.c_str(), user.gid, ids.data(), &count);
  ids.resize(std::clamp(count, 0, kMaxGroups));
  Strings names;
  std::vector<char> texts(1 << 20);  // An entry lists all members.
  for (const gid_t id : ids) {
    group found{};
    group* entry = nullptr;
    getgrgid_r(id, &found, texts.data(), texts.size(), &entry);
    names.push_back(entry == nullptr ? std::to_string(id) : entry->gr_name);
  }
  return names;
}

std::string EnvironmentOr(const char* name, std::string_view otherwise) {
  const char* value = std::getenv(name);
  return std::string(value != nullptr && *value != '\0' ? value : otherwise);
}

Result<std::string> FindProgram(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::string& folder : is_path ? Strings{""} : Split(EnvironmentOr("PATH", "/usr/bin"), ':')) {
    std::error_code error;
    std::string path = std::filesystem::absolute(std::filesystem::path(folder) / name, error);
    if (!error && access(path.c_str(), X_OK) == 0 && !IsFolder(path)) return path;
  }
  return Fail("cannot find the program {}; install it", name);
}

std::vector<char*> PointersTo(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

namespace {

[[noreturn]] void Become(const std::string& program, Invocation& invocation, int input, int output) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(output, STDOUT_FILENO);
  if (invocation.quotes_output) dup2(output, STDERR_FILENO);
  if (!invocation.interactive) dup2(input, STDIN_FILENO);
  Status ready = invocation.prepare ? invocation.prepare() : Status();
  if (ready) {
    execve(program.c_str(), PointersTo(invocation.command).data(), PointersTo(invocation.environment).data());
    ready = FailErrno("cannot run {}", program);
  }
  static_cast<void>(WriteAll(STDERR_FILENO, ready.error().message + "\n"));
  _exit(127);
}

// The end of a program's output, for an error message: on one line, without control characters.
std::string EndOf(const std::string& output) {
  constexpr size_t kLongest = 300;
  std::string text = Join(Words(output.substr(output.size() - std::min(output.size(), kLongest))), " ");
  std::erase_if(text, [](unsigned char c) { return c < ' ' || c > '~'; });
  return text.empty() ? "" : ": " + text;
}

}  // namespace

Result<std::string> Capture(Invocation invocation) {
  const std::string program =
      invocation.prepare ? invocation.command.front() : BERTH_TRY(FindProgram(invocation.command.front()));
  const Duration timeout = invocation.timeout;
  Strings& environment = invocation.environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(environment, [&](const std::string& set) { return set.starts_with(name); }))
      environment.emplace_back(*entry);
  }
  const Fd input(memfd_create("input", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  if (!input || pipe2(ends.data(), O_CLOEXEC) != 0) return FailErrno("cannot run {}", program);
  const Fd output(ends[0]);
  Fd far_end(ends[1]);
  BERTH_TRY(WriteAll(input.get(), invocation.input));
  lseek(input.get(), 0, SEEK_SET);
  const pid_t child = fork();
  if (child < 0) return FailErrno("cannot run {}", program);
  if (child == 0) Become(program, invocation, input.get(), far_end.get());
  far_end = Fd();
  if (invocation.on_start) invocation.on_start(child);

  const Time deadline = SystemClock().Now() + timeout;
  std::string text;
  std::array<char, 4096> block{};
  ssize_t size = 1;
  for (pollfd readable{output.get(), POLLIN}; size > 0 && text.size() <= invocation.max_output;) {
    if (poll(&readable, 1, PollTimeout(SystemClock().Now(), deadline)) <= 0) {
      if (SystemClock().Now() >= deadline) break;
      continue;  // One poll lasts an hour at most.
    }
    size = read(output.get(), block.data(), block.size());
    if (size > 0) text.append(block.data(), size);
  }
  // The child may close its output long before it exits.
  int status = 0;
  bool has_ended = false;
  while (size == 0 && !(has_ended = waitpid(child, &status, WNOHANG) != 0) && SystemClock().Now() < deadline)
    usleep(1000);
  if (!has_ended) {
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
  }
  if (text.size() > invocation.max_output)
    return Fail("{} printed over {} MiB", program, invocation.max_output / kMebibyte);
  if (!has_ended) return Fail("{} did not end within {}", program, FormatDuration(timeout));
  if (status != 0)
    return Fail("{} exited with status {}{}", program, ExitCodeOf(status), invocation.quotes_output ? EndOf(text) : "");
  return text;
}

bool IsMachineShuttingDown() {
  // systemctl fails for every state but "running".
  return Capture({.command = {"sh", "-c", "systemctl is-system-running 2>/dev/null; true"}, .timeout = Seconds(5)}) ==
         std::string("stopping\n");
}

std::string BootId() { return std::string(Trim(ReadFile("/proc/sys/kernel/random/boot_id").value_or(""))); }

std::vector<pid_t> AllProcesses() {
  std::vector<pid_t> pids;
  for (const std::string& name : ListFolder("/proc").value_or(Strings{})) {
    if (const auto pid = ParseInt(name)) pids.push_back(static_cast<pid_t>(*pid));
  }
  return pids;
}

std::optional<ProcessStat> StatOf(pid_t pid) {
  // "PID (NAME) STATE PARENT ...", where the name can hold anything. The fields are those of proc_pid_stat(5).
  enum : std::uint8_t { kState, kParent, kGroup, kSession, kTerminal, kForeground, kFirstTime = 11, kLastTime = 14 };
  const std::string stat = ReadFile(fmt::format("/proc/{}/stat", pid)).value_or("");
  const size_t name = stat.find('(') + 1;
  const size_t name_end = stat.rfind(')');
  const Strings fields = Words(std::string_view(stat).substr(name_end + 1, 256));
  if (fields.size() <= kLastTime) return std::nullopt;
  const auto number = [&](int field) { return ParseInt(fields[field]).value_or(0); };
  std::int64_t ticks = 0;
  for (int field = kFirstTime; field <= kLastTime; ++field) ticks += number(field);
  return ProcessStat{pid,
                     stat.substr(name, name_end - name),
                     fields[kState] == "Z",
                     static_cast<pid_t>(number(kParent)),
                     static_cast<pid_t>(number(kSession)),
                     static_cast<std::uint32_t>(number(kTerminal)),
                     number(kGroup) == number(kForeground),
                     Duration(Seconds(ticks)) / sysconf(_SC_CLK_TCK)};
}

std::optional<pid_t> ParentOf(pid_t pid) {
  const auto process = StatOf(pid);
  return process ? std::optional(process->parent) : std::nullopt;
}

bool CatchesSignal(pid_t pid, int signal) {
  constexpr std::string_view kKey = "\nSigCgt:";
  const std::string status = ReadFile(fmt::format("/proc/{}/status", pid)).value_or("");
  const size_t line = status.find(kKey);
  return line != std::string::npos &&
         ((std::strtoull(&status[line + kKey.size()], nullptr, 16) >> (signal - 1)) & 1) != 0;
}

std::vector<pid_t> DescendantsOf(pid_t ancestor) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : AllProcesses()) {
    if (const auto parent = ParentOf(pid)) children.emplace(*parent, pid);
  }
  std::vector<pid_t> found{ancestor};
  for (size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

int ExitCodeOf(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Fd WatchSignals(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  return Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
}

int TakeSignal(const Fd& watch) {
  signalfd_siginfo info{};
  return read(watch.get(), &info, sizeof info) == sizeof info ? static_cast<int>(info.ssi_signo) : 0;
}

}  // namespace berth::inline base
