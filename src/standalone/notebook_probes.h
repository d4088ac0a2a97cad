// Asks the servers of notebooks what they are doing. It never waits: each call takes the answers to the one before.
#pragma once

#include "monitoring/activity.h"
#include "standalone/notebook_folders.h"

namespace berth::standalone {

class NotebookProbes {
 public:
  std::optional<Activity> Ask(const NotebookFolders& folders, const Value& notebook);
  // Drops the questions to those that were not asked since the last call.
  void Sweep();

 private:
  struct Probe {
    std::vector<Fd> connections;
    bool is_recent = true;
  };

  std::map<std::string, Probe> probes_;  // By the notebook's uid.
};

}  // namespace berth::standalone
