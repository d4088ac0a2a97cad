#include "runtime/child.h"

#include <grp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "runtime/fork_guard.h"

namespace berth::runtime {
namespace {

Status BecomeUser(User user) {
  if (user.uid == geteuid() && user.gid == getegid()) return {};
  if (geteuid() != 0)
    return user.uid == geteuid() ? Status() : Fail("only a root server can run the job of user {}", user.uid);
  const Login account = AccountOf(user.uid);
  const int groups = account.listed ? initgroups(account.name.c_str(), user.gid) : setgroups(0, nullptr);
  if (groups != 0 || setgid(user.gid) != 0 || setuid(user.uid) != 0)
    return FailErrno("cannot become user {}", account.name);
  return {};
}

// CPUs that the server itself may not use are left out. If that leaves none, the job is not pinned.
void PinTo(const std::vector<int>& cpus) {
  cpu_set_t allowed;
  if (cpus.empty() || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int cpu : cpus) {
    if (CPU_ISSET(cpu, &allowed)) CPU_SET(cpu, &wanted);
  }
  if (CPU_COUNT(&wanted) > 0) sched_setaffinity(0, sizeof wanted, &wanted);
}

Status Prepare(const Launch& launch, const Program& program, const PodCgroups* cgroups) {
  setsid();
  if (launch.streams == Launch::Streams::kTerminal || launch.is_input_a_terminal) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (cgroups != nullptr) BERTH_TRY(cgroups->Enter());
  PinTo(launch.cpus);
  BERTH_TRY(BecomeUser(launch.user));
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // Must follow the change of user, which clears this setting.
  if (launch.max_processes > 0) LimitOwnForks();
  umask(launch.umask);
  if (!program.checkpoint_folder.empty() && mkdir(program.checkpoint_folder.c_str(), 0777) != 0 && errno != EEXIST)
    return FailErrno("cannot make the folder {}", program.checkpoint_folder);
  if (chdir(program.folder.c_str()) != 0) return FailErrno("cannot enter the folder {}", program.folder);
  return {};
}

[[noreturn]] void GiveUp(const Error& error, int code) {
  static_cast<void>(WriteAll(STDERR_FILENO, "berth: " + error.message + "\n"));
  _exit(code);
}

}  // namespace

Result<pid_t> StartChild(const Launch& launch, Program program, const PodCgroups* cgroups, std::array<int, 3> streams) {
  const pid_t pid = fork();
  if (pid < 0) return FailErrno("cannot start a process");
  if (pid > 0) return pid;

  for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
  if (const Status ready = Prepare(launch, program, cgroups); !ready) GiveUp(ready.error(), kBerthFailed);
  if (program.argv.empty()) GiveUp({"there is no command to run"}, kBerthFailed);
  std::vector<char*> variables = PointersTo(program.env);
  environ = variables.data();  // So that the job's own PATH is searched.
  execvp(program.argv[0].c_str(), PointersTo(program.argv).data());
  const int code = errno == ENOENT ? 127 : 126;
  GiveUp(FailErrno("cannot run {}", program.argv[0]).value(), code);
}

}  // namespace berth::runtime
