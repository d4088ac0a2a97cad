#include "runtime/spawner.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "runtime/child.h"
#include "runtime/resource_cgroup.h"
#include "runtime/supervisor.h"

namespace berth::runtime {
namespace {

constexpr int kHelperSocket = 3;

Result<pid_t> StartHelper(const Fd& socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.get(), kHelperSocket);
  for (int stream = 0; stream < 3; ++stream) posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, kHelperSocket + 1);
  posix_spawn_file_actions_addchdir_np(&actions, "/");

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setsigmask(&attributes, &signals);  // Blocks signals until a supervisor can handle them.
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  Strings argv{kHelperName};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, PointersTo(argv).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return Fail("cannot start a process: {}", std::strerror(error));
  return pid;
}

Result<Message> AwaitMessage(Channel& channel) {
  while (true) {
    pollfd readable{.fd = channel.fd(), .events = POLLIN};
    poll(&readable, 1, -1);
    if (auto message = BERTH_TRY(channel.Receive())) return std::move(*message);
  }
}

int Supervise(Message request) {
  close(kHelperSocket);
  setsid();
  auto launch = DecodeLaunch(request.payload);
  if (!launch) return kBerthFailed;
  if (launch->streams == Launch::Streams::kLog) {
    if (request.fds.size() > 2) dup2(request.fds[2].get(), STDIN_FILENO);
    return RunSupervisor(std::move(*launch), request.fds[0].get(), request.fds[1].get());
  }
  for (int stream = 0; stream < 3; ++stream) dup2(request.fds[1 + stream].get(), stream);
  // A restarted server could not find an `exec` command again, so it dies with the helper, which exits with the server.
  prctl(PR_SET_PDEATHSIG, kKillSignal);
  return RunSupervisor(std::move(*launch), request.fds[0].get(), -1);
}

// The reply is a pid with its pidfd, or the text of an error.
Message Fork(Message request) {
  const pid_t pid = fork();
  if (pid == 0) _exit(Supervise(std::move(request)));
  if (pid < 0) return {FailErrno("cannot start a process").value().message};
  Message reply{std::to_string(pid)};
  if (reply.fds.emplace_back(OpenProcess(pid))) return reply;
  reply = {FailErrno("cannot watch a process, which needs Linux 5.3 or later").value().message};
  kill(pid, kKillSignal);
  return reply;
}

}  // namespace

Fd OpenProcess(pid_t pid) { return Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))); }

Result<Spawned> Spawner::Spawn(const Launch& launch, int journal, const std::vector<int>& output) {
  if (!channel_) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return FailErrno("cannot make a socket");
    Fd ours(ends[0]);
    helper_ = BERTH_TRY(StartHelper(Fd(ends[1])));
    channel_.emplace(std::move(ours), SIZE_MAX);
  }
  Message request{EncodeLaunch(launch)};
  request.fds.push_back(Duplicate(journal));
  for (const int fd : output) request.fds.push_back(Duplicate(fd));
  auto reply = channel_->SendAll(std::move(request)).and_then([&] { return AwaitMessage(*channel_); });
  if (!reply) {
    channel_.reset();
    kill(helper_, SIGKILL);
    waitpid(helper_, nullptr, 0);
    return Fail("cannot start a supervisor: {}", reply.error().message);
  }
  const auto pid = ParseInt(reply->payload);
  if (!pid || reply->fds.empty()) return Fail("{}", pid ? "the server has no descriptor left" : reply->payload);
  return Spawned{static_cast<pid_t>(*pid), std::move(reply->fds.front())};
}

int HelperMain() {
  prctl(PR_SET_NAME, kHelperName);
  static_cast<void>(ResourceCgroup::Find(""));  // Reads the mounts once, for all supervisors.
  const Fd children = WatchSignals({SIGCHLD});
  Channel channel(Fd{kHelperSocket}, SIZE_MAX);
  while (true) {
    std::array<pollfd, 2> watched{{{channel.fd(), POLLIN}, {children.get(), POLLIN}}};
    poll(watched.data(), watched.size(), -1);
    TakeSignal(children);
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    auto request = channel.Receive();
    if (!request) return 0;
    if (*request && !channel.SendAll(Fork(std::move(**request)))) return 0;
  }
}

}  // namespace berth::runtime
