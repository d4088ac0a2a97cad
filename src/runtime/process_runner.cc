#include "runtime/process_runner.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/child.h"
#include "runtime/pod_cgroups.h"
#include "runtime/supervisor.h"

namespace berth::runtime {
namespace {

constexpr const char* kLog = ".log";
constexpr const char* kJournal = ".journal";

// Kills the leftover processes of a pod whose supervisor was killed, so that they release its GPUs.
void KillStrays(const std::string& uid) {
  constexpr int kMaxRounds = 10;
  const std::string mark = fmt::format("{}={}", kPodUidVariable, uid);
  PodCgroups::RemoveLeftOver(uid);
  for (int round = 0, found = 1; found > 0 && round < kMaxRounds; ++round) {
    found = 0;
    for (const pid_t pid : AllProcesses()) {
      const bool marked = Contains(Split(ReadFile(fmt::format("/proc/{}/environ", pid)).value_or(""), '\0'), mark);
      if (marked && pid != getpid() && kill(pid, SIGKILL) == 0) ++found;
    }
  }
}

Journal JournalIn(const Fd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return ParseJournal(ReadAll(file.get(), "the journal", 16 * kMebibyte).value_or(""));
}

// A path under /proc through which a file that was removed from `path` can be opened, if this process has it open.
std::optional<std::string> FindRemoved(pid_t pid, const std::string& path) {
  const std::string folder = fmt::format("/proc/{}/fd/", pid);
  for (const std::string& name : ListFolder(folder).value_or(Strings{})) {
    std::error_code error;
    if (std::filesystem::read_symlink(folder + name, error) == path + " (deleted)") return folder + name;
  }
  return std::nullopt;
}

std::optional<std::string> FindRemovedInSupervisors(const std::string& path) {
  for (const pid_t pid : AllProcesses()) {
    if (StatOf(pid).value_or(ProcessStat{}).name != kHelperName) continue;
    if (auto found = FindRemoved(pid, path)) return found;
  }
  return std::nullopt;
}

}  // namespace

ProcessRunner::ProcessRunner(std::string folder)
    : folder_(std::move(folder)), boot_id_(BootId()), events_(epoll_create1(EPOLL_CLOEXEC)) {}

void ProcessRunner::Expect(const std::string& uid) {
  expected_.insert(uid);
  if (!OpenFile(PathOf(uid, kJournal), O_WRONLY | O_CREAT)) mkdir(folder_.c_str(), 0700);  // Attach() tries again.
}

bool ProcessRunner::Ensure(const std::string& uid, const std::function<Result<Launch>()>& make_launch) {
  if (watched_.contains(uid)) return true;
  const size_t ended = ended_.size();
  // Tries twice, in case the spawner's helper process died before or after starting the supervisor.
  const Status attached = Attach(uid, make_launch).or_else([&](const Error&) { return Attach(uid, make_launch); });
  if (attached) return watched_.contains(uid) || ended_.size() > ended;
  ended_.emplace_back(uid,
                      Journal{.end = {{kBerthFailed, SystemClock().Now(), "StartError", attached.error().message}}});
  return true;
}

Status ProcessRunner::Attach(const std::string& uid, const std::function<Result<Launch>()>& make_launch) {
  std::optional<std::string> path = PathOf(uid, kJournal);
  if (!expected_.contains(uid) && !PathExists(*path)) path = FindRemovedInSupervisors(*path);
  if (!path) {
    KillStrays(uid);
    Conclude(uid, {.end = {{128 + SIGKILL, SystemClock().Now(), "Lost",
                            "its files in the state folder are gone, so it is not known how it ended"}}});
    return {};
  }
  const Fd journal = BERTH_TRY(OpenFile(*path, O_RDWR | O_CREAT | O_APPEND));
  Fd reader = BERTH_TRY(OpenFile(*path, O_RDONLY));  // Opened apart, so that it does not share the supervisor's lock.
  const auto supervised = [&] { return flock(journal.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; };
  for (; supervised(); usleep(1000)) {
    const pid_t pid = JournalIn(reader).pid;
    if (pid == 0) continue;
    Fd handle = OpenProcess(pid);
    if (!handle && errno != ESRCH) return FailErrno("cannot watch its supervisor");
    // Tests the lock again after opening the pidfd, since the pid may be reused once the supervisor exits.
    if (!handle || !supervised()) continue;
    Watch(uid, {{pid, std::move(handle)}, uid, std::move(reader)});
    return {};
  }
  if (Journal written = JournalIn(reader); written.pid > 0) {
    Conclude(uid, std::move(written));
    return {};
  }
  if (!make_launch) return {};
  const Launch launch = BERTH_TRY(make_launch());
  const Fd log = BERTH_TRY(OpenFile(PathOf(uid, kLog), O_WRONLY | O_CREAT));
  std::vector<int> streams{log.get()};
  if (launch.input >= 0) streams.push_back(launch.input);
  Spawned process = BERTH_TRY(spawner_.Spawn(launch, journal.get(), streams));
  Watch(uid, {std::move(process), uid, std::move(reader)});
  expected_.erase(uid);
  return {};
}

void ProcessRunner::Watch(const std::string& id, Watched watched) {
  epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = watched.process.pid}};
  epoll_ctl(events_.get(), EPOLL_CTL_ADD, watched.process.handle.get(), &event);
  ids_by_pid_[watched.process.pid] = id;
  watched_[id] = std::move(watched);
}

void ProcessRunner::Stop(const std::string& uid, StopManner manner) {
  const auto found = watched_.find(uid);
  if (found == watched_.end()) return;
  const int signal = manner == StopManner::kKill ? kKillSignal : manner == StopManner::kInterrupt ? SIGINT : SIGTERM;
  syscall(SYS_pidfd_send_signal, found->second.process.handle.get(), signal, nullptr, 0);
}

void ProcessRunner::SetDeadline(const std::string& uid, Seconds deadline) {
  const auto found = watched_.find(uid);
  if (found == watched_.end()) return;
  siginfo_t signal{};
  signal.si_signo = DeadlineSignal();
  signal.si_code = SI_QUEUE;
  signal.si_int = static_cast<int>(deadline.count());
  syscall(SYS_pidfd_send_signal, found->second.process.handle.get(), signal.si_signo, &signal, 0);
}

std::vector<std::pair<std::string, Journal>> ProcessRunner::TakeEnded() {
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    const auto id = ids_by_pid_.extract(events[i].data.fd);
    if (id.empty()) continue;
    const Watched watched = std::move(watched_.extract(id.mapped()).mapped());
    Journal journal = JournalIn(watched.journal);
    if (watched.pod == id.mapped()) {
      Conclude(id.mapped(), std::move(journal));
    } else {
      exec_results_[id.mapped()] = journal.end ? journal.end->exit_code : 128 + SIGKILL;
    }
  }
  return std::exchange(ended_, {});
}

void ProcessRunner::Conclude(const std::string& uid, Journal journal) {
  if (!journal.end) {
    KillStrays(uid);
    journal.end = {128 + SIGKILL, SystemClock().Now(), "Lost", "its supervisor was killed, or the machine restarted"};
  }
  // The ids of a pod's `exec` commands start with its uid.
  for (auto exec = watched_.upper_bound(uid); exec != watched_.end() && exec->second.pod == uid; ++exec)
    Stop(exec->first, StopManner::kKill);
  ended_.emplace_back(uid, std::move(journal));
}

void ProcessRunner::Discard(const std::string& uid) {
  expected_.erase(uid);
  for (const char* suffix : {kLog, kJournal}) unlink(PathOf(uid, suffix).c_str());
}

void ProcessRunner::KeepOnly(const std::set<std::string>& uids) {
  for (const std::string& name : ListFolder(folder_).value_or(Strings{})) {
    const std::string uid = name.substr(0, name.find('.'));
    if (!uids.contains(uid)) Discard(uid);
  }
}

Journal ProcessRunner::ReadJournal(const std::string& uid) const {
  if (const auto found = watched_.find(uid); found != watched_.end()) return JournalIn(found->second.journal);
  return ParseJournal(ReadFile(PathOf(uid, kJournal)).value_or(""));
}

Result<Fd> ProcessRunner::OpenLog(const std::string& uid) const {
  const std::string path = PathOf(uid, kLog);
  if (const auto found = watched_.find(uid); found != watched_.end() && !PathExists(path)) {
    if (const auto open = FindRemoved(found->second.process.pid, path)) return OpenFile(*open, O_RDONLY);
  }
  if (!PathExists(path) && !PathExists(PathOf(uid, kJournal)) && !expected_.contains(uid))
    return Fail("its log has been removed from {}", folder_);
  return OpenFile(path, O_RDONLY | O_CREAT);
}

std::string ProcessRunner::PodOf(pid_t pid) const {
  constexpr int kDeepest = 1000;
  std::optional<pid_t> at = pid;
  for (int depth = 0; at && *at > 1 && depth < kDeepest; ++depth, at = ParentOf(*at)) {
    if (const auto id = ids_by_pid_.find(*at); id != ids_by_pid_.end()) return watched_.at(id->second).pod;
  }
  return "";
}

Terminals ProcessRunner::LookAtTerminals() {
  return terminals_.Look([this](pid_t pid) { return PodOf(pid); });
}

Status ProcessRunner::Exec(const std::string& pod_uid, const Launch& launch, const std::vector<Fd>& streams) {
  if (!pod_uid.empty() && !watched_.contains(pod_uid)) return Fail("the pod is not running");
  if (streams.size() != 3) return Fail("the request lacks the standard streams");
  Fd journal(memfd_create("journal", MFD_CLOEXEC));
  const auto spawn = [&] {
    return spawner_.Spawn(launch, journal.get(), {streams[0].get(), streams[1].get(), streams[2].get()});
  };
  // Retrying cannot run the command twice: when the spawner's helper dies, its `exec` commands die with it.
  Spawned process = BERTH_TRY(spawn().or_else([&](const Error&) { return spawn(); }));
  Watch(launch.id, {std::move(process), pod_uid, std::move(journal)});
  return {};
}

}  // namespace berth::runtime
