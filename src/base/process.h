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

// "UID:GID"
std::string FormatUser(User user);
std::optional<User> ParseUser(std::string_view text);

struct Login {
  std::string name;  // The uid, for a user whom the system does not list.
  std::string home = "/";
  bool listed = false;
};
Login AccountOf(uid_t uid);

std::string EnvironmentOr(const char* name, std::string_view otherwise);
// The absolute path of a program that is named by a path, or found on PATH.
Result<std::string> FindProgram(const std::string& name);
// Null-terminated, as exec wants it. It points into `strings`.
std::vector<char*> PointersTo(Strings& strings);

struct Invocation {
  Strings command;
  Strings environment;  // NAME=VALUE, added to ours.
  Duration timeout = Seconds(30);
  bool interactive = false;  // Whether it has our standard input, in place of `input`.
  std::string input;
  std::function<Status()> prepare;  // Runs in the new process. The program is then not looked for first.
  bool quotes_output = false;  // Its standard error is captured too, and an error ends with the last lines of both.
  std::function<void(pid_t)> on_start;
};
// Runs a program, which shares our standard error, and gives its standard output. Fails unless it exits with 0 in time.
Result<std::string> Capture(Invocation invocation);

// Changes when the machine starts anew.
std::string BootId();

struct ProcessStat {
  pid_t pid = 0;
  std::string name;
  bool has_ended = false;
  pid_t parent = 0;
  pid_t session = 0;
  dev_t terminal = 0;  // None if it is 0.
  bool is_in_foreground = false;
  Duration cpu_time{};  // With that of the children that it has waited for.
};

std::vector<pid_t> AllProcesses();
std::optional<ProcessStat> StatOf(pid_t pid);
std::optional<pid_t> ParentOf(pid_t pid);
// Whether it has a handler for the signal.
bool CatchesSignal(pid_t pid, int signal);
std::vector<pid_t> DescendantsOf(pid_t ancestor);
// As a shell reports it: the exit code, or 128 plus the signal.
int ExitCodeOf(int wait_status);

// Blocks the signals, and returns a descriptor that is readable when one is pending.
Fd WatchSignals(std::initializer_list<int> signals);
// Takes a pending signal from it; 0 if there is none.
int TakeSignal(const Fd& watch);

}  // namespace berth::inline base
