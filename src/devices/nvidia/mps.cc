#include "devices/nvidia/mps.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/event_loop.h"
#include "base/file.h"
#include "base/log.h"

namespace berth::devices {
namespace {

constexpr Seconds kAskEvery(5);
constexpr const char* kProbe = "get_default_active_thread_percentage";

}  // namespace

Invocation MpsDaemons::Control(const Card& card, const std::string& command) const {
  Invocation control = MpsCommand(PipesOf(card), command);
  control.environment.push_back("CUDA_VISIBLE_DEVICES=" + card.uuid);
  control.environment.push_back("CUDA_MPS_LOG_DIRECTORY=" + FolderOf(card) + "/log");
  return control;
}

AskMps MpsDaemons::CommandSenderOf(const Card& card) const {
  return [files = files_, pipes = PipesOf(card)](const std::string& command) {
    return files.Run(MpsCommand(pipes, command));
  };
}

// Under SELinux a container may use only the files that have its label. Without SELinux this does nothing.
void MpsDaemons::OpenToContainers(const std::string& folder) const {
  constexpr std::string_view kLabel = "system_u:object_r:container_file_t:s0";
  if (files_.is_in_container())
    setxattr(files_.Reach(folder).c_str(), "security.selinux", kLabel.data(), kLabel.size(), 0);
}

bool MpsDaemons::IsRunning(const Card& card) const {
  const auto pid =
      ParseInt(Trim(ReadFile(files_.Reach(fmt::format("{}/{}.pid", PipesOf(card), kMpsControl)), 64).value_or("")));
  return pid && ReadFile(fmt::format("/proc/{}/cmdline", *pid)).value_or("").find(kMpsControl) != std::string::npos;
}

std::optional<int> MpsDaemons::ReplicasOf(const Card& card) const {
  const auto record = ReadFile(RecordOf(card));
  return record ? std::optional(static_cast<int>(ParseInt(*record).value_or(0))) : std::nullopt;
}

Status MpsDaemons::Ensure(const Card& card, int replicas, bool now) {
  const std::optional<int> started_for = ReplicasOf(card);
  if (started_for == replicas) {
    if (!now && answered_at_.contains(card.uuid) && Uptime() < answered_at_.at(card.uuid) + kAskEvery) return {};
    if (files_.Run(Control(card, kProbe))) {
      if (HasFaultedMpsServer(CommandSenderOf(card)))
        return Fail("its MPS server has had a fault, and takes no client until the old ones have ended");
      answered_at_[card.uuid] = Uptime();
      return {};
    }
    if (IsRunning(card)) return Fail("its MPS daemon does not answer");  // It may still be serving its clients.
    LogWarning(fmt::format("the MPS daemon of {} has ended", card.uuid));
  } else if (started_for) {
    BERTH_TRY(Stop(card));
  }
  for (const std::string& folder :
       {root_, FolderOf(card), PipesOf(card), FolderOf(card) + "/log", SharedMemoryOf(card)})
    BERTH_TRY(MakeFolder(files_.Reach(folder), 0755));
  OpenToContainers(PipesOf(card));              // First, since sockets inherit the SELinux label.
  BERTH_TRY(ReplaceFile(RecordOf(card), "0"));  // 0 until the daemon's limits are set.
  Invocation start = Control(card, "");
  start.command.emplace_back("-d");
  const mode_t mask = umask(022);
  const Status started = files_.RunDaemon(std::move(start), SharedMemoryOf(card));
  umask(mask);
  if (!started) return Fail("MPS cannot be started: {}", started.error().message);
  OpenToContainers(SharedMemoryOf(card));
  if (replicas > 1) {
    BERTH_TRY(files_.Run(
        Control(card, fmt::format("set_default_device_pinned_mem_limit 0 {}M", (card.memory.value >> 20) / replicas))));
    BERTH_TRY(files_.Run(Control(card, fmt::format("set_default_active_thread_percentage {}", 100 / replicas))));
  }
  BERTH_TRY(files_.Run(Control(card, kProbe)));
  answered_at_[card.uuid] = Uptime();
  LogInfo(fmt::format("started MPS on {}", card.uuid));
  return ReplaceFile(RecordOf(card), std::to_string(replicas));
}

Status MpsDaemons::Stop(const Card& card) {
  if (IsRunning(card)) static_cast<void>(files_.Run(Control(card, "quit")));
  for (const Duration until = Uptime() + Seconds(2); IsRunning(card); usleep(10'000)) {
    if (Uptime() > until) return Fail("its MPS daemon does not quit");
  }
  answered_at_.erase(card.uuid);
  unlink(RecordOf(card).c_str());
  LogInfo(fmt::format("stopped MPS on {}", card.uuid));
  return {};
}

}  // namespace berth::devices
