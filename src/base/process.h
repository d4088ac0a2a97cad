// Users and processes of this machine.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

namespace berth::inline base {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
};

// A user in the text form "UID:GID".
std::string FormatUser(User user);
std::optional<User> ParseUser(std::string_view text);

struct Login {
  std::string name;  // The user name, or the numeric uid if the user has no passwd entry.
  std::string home = "/";
  bool listed = false;
};
Login AccountOf(uid_t uid);
// The names of the groups that the user is in.
Strings GroupsOf(User user);

std::string EnvironmentOr(const char* name, std::string_view otherwise);
// The absolute path of a program that is named by a path, or found on PATH.
Result<std::string> FindProgram(const std::string& name);
// A null-terminated array of pointers into `strings`, as exec takes for argv and envp.
std::vector<char*> PointersTo(Strings& strings);

struct Invocation {
  Strings command;
  Strings environment;  // NAME=VALUE entries, added to this process's environment.
  Duration timeout = Seconds(30);
  bool interactive = false;  // Whether the program inherits our standard input instead of reading `input`.
  std::string input;
  std::function<Status()> prepare;  // Runs in the child before exec. If set, the program is not looked up on PATH.
  bool quotes_output = false;       // Captures stderr too, and appends the last of the output to a failure's message.
  std::function<void(pid_t)> on_start;
  size_t max_output = kMebibyte;
};
// Runs a program, which shares our standard error, and gives its standard output. Fails unless it exits with 0 in time.
Result<std::string> Capture(Invocation invocation);

// Whether systemd is stopping the whole machine.
bool IsMachineShuttingDown();

// The kernel's boot ID, which changes at every reboot.
std::string BootId();

struct ProcessStat {
  pid_t pid = 0;
  std::string name;
  bool has_ended = false;
  pid_t parent = 0;
  pid_t session = 0;
  dev_t terminal = 0;  // The controlling terminal, or 0 for none.
  bool is_in_foreground = false;
  Duration cpu_time{};  // Includes the CPU time of child processes that have been reaped.
};

std::vector<pid_t> AllProcesses();
std::optional<ProcessStat> StatOf(pid_t pid);
std::optional<pid_t> ParentOf(pid_t pid);
// Whether the process has a handler for the signal.
bool CatchesSignal(pid_t pid, int signal);
std::vector<pid_t> DescendantsOf(pid_t ancestor);
// Converts a wait status as a shell does: to the exit code, or 128 plus the signal number.
int ExitCodeOf(int wait_status);

// Blocks the signals, and returns a descriptor that is readable when one is pending.
Fd WatchSignals(std::initializer_list<int> signals);
// Reads one pending signal from a WatchSignals() descriptor; 0 if there is none.
int TakeSignal(const Fd& watch);

}  // namespace berth::inline base
