// A job in the foreground, for `run` and `rerun`.

#pragma once

#include "base/file.h"
#include "cli/terminal.h"
#include "client/client.h"

namespace berth::cli {

struct Foreground {
  int input = -1;                      // The job's standard input, on one server.
  bool is_interactive = false;         // The job has the user's terminal.
  PseudoTerminal* terminal = nullptr;  // That terminal, on one server.
  std::string snapshot;                // The folder of its copy, which is removed if the job is refused.
};

struct RunOutcome {
  int status = 0;
  bool was_interrupted = false;
};

// Shows why the job waits and what it prints, and gives its exit status. A signal cancels the job. `submitted` is the
// reply to its submission, and `job` needs no status.
Result<RunOutcome> FollowToEnd(const client::Address& address, const Value& submitted, const Value& job,
                               const Fd& signals, Foreground foreground = {});

}  // namespace berth::cli
