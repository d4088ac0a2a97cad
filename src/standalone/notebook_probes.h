// Polls notebook servers for activity without blocking: each Ask() reads the responses to the previous one's requests.
#pragma once

#include "monitoring/activity.h"
#include "standalone/notebook_folders.h"

namespace berth::standalone {

class NotebookProbes {
 public:
  std::optional<Activity> Ask(const NotebookFolders& folders, const Value& notebook);
  // Closes the connections to notebooks that were not polled since the last Sweep().
  void Sweep();

 private:
  struct Probe {
    std::vector<Fd> connections;
    bool is_recent = true;
  };

  std::map<std::string, Probe> probes_;  // By the notebook's uid.
};

}  // namespace berth::standalone
