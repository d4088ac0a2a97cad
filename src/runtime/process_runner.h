// Runs pods as real processes, each under a supervisor. Its folder has UID.log and UID.journal for each pod.
#pragma once

#include <map>
#include <set>
#include <string>

#include "runtime/runner.h"
#include "runtime/spawner.h"
#include "runtime/terminals.h"

namespace berth::runtime {

class ProcessRunner final : public Runner {
 public:
  // Requires that the folder exists.
  explicit ProcessRunner(std::string folder);

  void Expect(const std::string& uid) override;
  bool Ensure(const std::string& uid, const std::function<Result<Launch>()>& make_launch) override;
  void Stop(const std::string& uid, StopManner manner) override;
  void SetDeadline(const std::string& uid, Seconds deadline) override;
  std::vector<std::pair<std::string, Journal>> TakeEnded() override;
  void Discard(const std::string& uid) override;
  Terminals LookAtTerminals() override;
  [[nodiscard]] const std::string& boot_id() const override { return boot_id_; }

  // A descriptor that becomes readable when a supervisor has exited.
  [[nodiscard]] int fd() const { return events_.get(); }

  // Deletes the files of all pods not in `uids`. A crash can leave such files behind.
  void KeepOnly(const std::set<std::string>& uids);
  [[nodiscard]] Journal ReadJournal(const std::string& uid) const;
  // Opens a pod's log for reading. The log is empty if the pod has written nothing yet. Fails if it was removed.
  [[nodiscard]] Result<Fd> OpenLog(const std::string& uid) const;
  // The uid of the pod that a process belongs to, or "".
  [[nodiscard]] std::string PodOf(pid_t pid) const;

  // Runs a command beside a running pod, on the caller's standard streams. It is killed when the pod ends. Stop()
  // takes launch.id, which must start with the pod's uid. With an empty uid, the command belongs to no pod.
  Status Exec(const std::string& pod_uid, const Launch& launch, const std::vector<Fd>& streams);
  // The exit codes of the Exec() commands that ended since the last call, by launch id.
  std::map<std::string, int> TakeExecResults() { return std::exchange(exec_results_, {}); }

 private:
  struct Watched {
    Spawned process;
    std::string pod;
    Fd journal;  // Kept open, in case the file is removed. That of an `exec` command is in memory.
  };

  [[nodiscard]] std::string PathOf(const std::string& uid, const char* suffix) const {
    return folder_ + "/" + uid + suffix;
  }
  Status Attach(const std::string& uid, const std::function<Result<Launch>()>& make_launch);
  void Watch(const std::string& id, Watched watched);
  void Conclude(const std::string& uid, Journal journal);

  std::string folder_;
  std::string boot_id_;
  Spawner spawner_;
  TerminalWatch terminals_;
  Fd events_;
  std::map<std::string, Watched> watched_;
  std::set<std::string> expected_;  // The pods from Expect() that have not started.
  std::map<pid_t, std::string> ids_by_pid_;
  std::vector<std::pair<std::string, Journal>> ended_;
  std::map<std::string, int> exec_results_;
};

}  // namespace berth::runtime
