// Detects terminal activity from the machine's processes, whatever opened the terminal: JupyterLab, VS Code, tmux.
//
// A terminal is busy while a command runs in its foreground, even a silent one. A program that waits for keys (a shell
// prompt, an editor, a pager) is not a command. Other activity changes Activity::mark: a write, a process starting or
// ending, each second of CPU time. That includes processes left behind by a closed terminal.
//
// A detached process, as with setsid, looks like a daemon. It counts as activity only while its CPU use is high.
#pragma once

#include <sys/types.h>

#include <functional>
#include <set>

#include "base/process.h"
#include "model/activity.h"

namespace berth::runtime {

class TerminalWatch {
 public:
  // `pod_of` gives the pod of a process, or "".
  Terminals Look(const std::function<std::string(pid_t)>& pod_of);

 private:
  using Sessions = std::map<pid_t, std::vector<ProcessStat>>;

  void FindComputing(const Sessions& sessions);

  Duration measured_at_{};
  std::map<pid_t, Duration> cpu_times_;  // This and `computing_` are keyed by session id.
  std::set<pid_t> computing_;
};

}  // namespace berth::runtime
