// Sees from the machine's processes what terminals are doing, whatever has opened them: JupyterLab, VS Code, tmux.
//
// A terminal is busy while a command runs in its foreground, silent or not. What only waits for keys is no command: a
// shell's prompt, an editor, a pager. All else shows in the mark: what its processes write anywhere, their coming and
// going, and each second of their CPU time; also of those that a closed terminal has left behind.
//
// What has cut itself loose, as with setsid, cannot be told from a daemon. It counts only while it computes hard.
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
  std::map<pid_t, Duration> cpu_times_;  // Both by session.
  std::set<pid_t> computing_;
};

}  // namespace berth::runtime
