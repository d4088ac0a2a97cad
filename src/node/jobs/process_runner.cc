#include "node/jobs/process_runner.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/jobs/child.h"
#include "node/jobs/supervisor.h"

namespace berth {
namespace {

constexpr const char* kLog = ".log";
constexpr const char* kJournal = ".journal";

// `fds` maps the supervisor's descriptors to ours. Standard streams that are not among them are /dev/null.
Result<pid_t> SpawnSupervisor(const Launch& launch, std::map<int, int> fds) {
  // In memory, and not among the arguments, since it holds the job's environment.
  const Fd text(memfd_create("launch", MFD_CLOEXEC));
  BERTH_TRY(WriteAll(text.get(), EncodeLaunch(launch)));
  lseek(text.get(), 0, SEEK_SET);
  fds[kLaunchFd] = text.get();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::vector<Fd> copies;  // Numbered above every target, so that no dup2 overwrites the source of a later one.
  for (const auto& [theirs, ours] : fds) {
    posix_spawn_file_actions_adddup2(&actions, copies.emplace_back(fcntl(ours, F_DUPFD_CLOEXEC, kLogFd + 1)).get(),
                                     theirs);
  }
  for (int stream = 0; stream < 3; ++stream) {
    if (!fds.contains(stream)) posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, fds.rbegin()->first + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setsigmask(&attributes, &signals);  // A stop that comes at once waits until it can be handled.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  Strings argv{kSupervisorName, launch.id};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, PointersTo(argv).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return Fail("cannot start a supervisor: {}", std::strerror(error));
  return pid;
}

// For a pod whose supervisor was killed: its processes must not keep the cards.
void KillStrays(const std::string& uid) {
  constexpr int kMostRounds = 10;
  const std::string mark = fmt::format("{}={}", kPodUidVariable, uid);
  DeviceFence::Demolish(uid);
  for (int round = 0, found = 1; found > 0 && round < kMostRounds; ++round) {
    found = 0;
    for (const pid_t pid : AllProcesses()) {
      const bool marked = Contains(Split(ReadFile(fmt::format("/proc/{}/environ", pid)).value_or(""), '\0'), mark);
      if (marked && pid != getpid() && kill(pid, SIGKILL) == 0) ++found;
    }
  }
}

}  // namespace

ProcessRunner::ProcessRunner(std::string folder)
    : folder_(std::move(folder)),
      boot_id_(Trim(ReadFile("/proc/sys/kernel/random/boot_id").value_or(""))),
      events_(epoll_create1(EPOLL_CLOEXEC)) {}

void ProcessRunner::Ensure(const std::string& uid, const std::function<Result<Launch>()>& make_launch) {
  if (watched_.contains(uid)) return;
  if (const Status attached = Attach(uid, make_launch); !attached) {
    ended_.emplace_back(uid,
                        Journal{.end = {{kBerthFailed, SystemClock().Now(), "StartError", attached.error().message}}});
  }
}

Status ProcessRunner::Attach(const std::string& uid, const std::function<Result<Launch>()>& make_launch) {
  const Fd journal = BERTH_TRY(OpenFile(PathOf(uid, kJournal), O_RDWR | O_CREAT | O_APPEND));
  const auto supervised = [&] { return flock(journal.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; };
  while (supervised()) {
    // The lock is tested again once the handle is open, since a pid means the supervisor only while that lives.
    const pid_t pid = ReadJournal(uid).pid;
    if (pid > 0 && Watch(uid, uid, pid)) {
      if (supervised()) return {};
      ids_by_pid_.erase(pid);
      watched_.erase(uid);
    } else if (pid > 0 && errno != ESRCH) {
      return FailErrno("cannot watch its supervisor");
    }
    usleep(1000);
  }
  if (ReadJournal(uid).pid > 0) {
    Conclude(uid);
    return {};
  }
  const Launch launch = BERTH_TRY(make_launch());
  const Fd log = BERTH_TRY(OpenFile(PathOf(uid, kLog), O_WRONLY | O_CREAT));
  const pid_t pid = BERTH_TRY(SpawnSupervisor(launch, {{kJournalFd, journal.get()}, {kLogFd, log.get()}}));
  if (Watch(uid, uid, pid)) return {};
  const auto failure = FailErrno("cannot watch its supervisor, which needs Linux 5.3 or later");
  kill(pid, kKillSignal);
  waitpid(pid, nullptr, 0);
  return failure;
}

bool ProcessRunner::Watch(const std::string& id, const std::string& pod, pid_t pid) {
  Fd handle(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = pid}};
  if (!handle || epoll_ctl(events_.get(), EPOLL_CTL_ADD, handle.get(), &event) != 0) return false;
  watched_[id] = {pid, std::move(handle), pod};
  ids_by_pid_[pid] = id;
  return true;
}

void ProcessRunner::Stop(const std::string& uid, bool at_once) {
  const auto found = watched_.find(uid);
  if (found == watched_.end()) return;
  syscall(SYS_pidfd_send_signal, found->second.handle.get(), at_once ? kKillSignal : kStopSignal, nullptr, 0);
}

std::vector<std::pair<std::string, Journal>> ProcessRunner::TakeEnded() {
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    const auto id = ids_by_pid_.extract(events[i].data.fd);
    if (id.empty()) continue;
    int status = 0;
    waitpid(id.key(), &status, WNOHANG);  // It is not our child if an earlier server started it.
    if (watched_.extract(id.mapped()).mapped().pod == id.mapped()) {
      Conclude(id.mapped());
    } else {
      exec_results_[id.mapped()] = ExitCodeOf(status);
    }
  }
  return std::exchange(ended_, {});
}

void ProcessRunner::Conclude(const std::string& uid) {
  Journal journal = ReadJournal(uid);
  if (!journal.end) {
    KillStrays(uid);
    journal.end = {128 + SIGKILL, SystemClock().Now(), "Lost", "its supervisor was killed, or the machine restarted"};
  }
  // The ids of a pod's `exec` commands start with its uid.
  for (auto exec = watched_.upper_bound(uid); exec != watched_.end() && exec->second.pod == uid; ++exec)
    Stop(exec->first, true);
  ended_.emplace_back(uid, std::move(journal));
}

void ProcessRunner::Discard(const std::string& uid) {
  for (const char* suffix : {kLog, kJournal}) unlink(PathOf(uid, suffix).c_str());
}

void ProcessRunner::KeepOnly(const std::set<std::string>& uids) {
  for (const std::string& name : ListFolder(folder_).value_or(Strings{})) {
    const std::string uid = name.substr(0, name.find('.'));
    if (!uids.contains(uid)) Discard(uid);
  }
}

Journal ProcessRunner::ReadJournal(const std::string& uid) const {
  return ParseJournal(ReadFile(PathOf(uid, kJournal)).value_or(""));
}

Result<Fd> ProcessRunner::OpenLog(const std::string& uid) const {
  return OpenFile(PathOf(uid, kLog), O_RDONLY | O_CREAT);
}

std::string ProcessRunner::PodOf(pid_t pid) const {
  constexpr int kDeepest = 1000;
  std::optional<pid_t> at = pid;
  for (int depth = 0; at && *at > 1 && depth < kDeepest; ++depth, at = ParentOf(*at)) {
    if (const auto id = ids_by_pid_.find(*at); id != ids_by_pid_.end()) return watched_.at(id->second).pod;
  }
  return "";
}

Status ProcessRunner::Exec(const std::string& pod_uid, const Launch& launch, const std::vector<Fd>& streams) {
  if (!watched_.contains(pod_uid)) return Fail("the pod is not running");
  if (streams.size() != 3) return Fail("the request lacks the standard streams");
  const pid_t pid =
      BERTH_TRY(SpawnSupervisor(launch, {{0, streams[0].get()}, {1, streams[1].get()}, {2, streams[2].get()}}));
  if (Watch(launch.id, pod_uid, pid)) return {};
  kill(pid, kKillSignal);
  return FailErrno("cannot watch the command");
}

}  // namespace berth
