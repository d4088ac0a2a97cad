#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>

#include "cli/doctor.h"
#include "devices/nvidia/driver_files.h"
#include "devices/nvidia/machine.h"
#include "net/http_client.h"
#include "runtime/device_cgroup.h"

namespace berth::cli {
namespace {

using enum Observation::Verdict;

Observation OfKernel() {
  utsname system{};
  uname(&system);
  if (Fd(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)))) return {"kernel", kOk, system.release};
  return {"kernel", kProblem,
          fmt::format("{} does not give pidfd_open; use Linux 5.3 or later, and allow that call", system.release)};
}

std::string WhyNoJobs(devices::Machine& machine, int index) {
  if (const auto processes = machine.ProcessesOn(index); !processes) return processes.error().message;
  const devices::CardHealth health = machine.HealthOf(index);
  if (!health.fault.empty() || !health.withheld.empty()) return health.fault.empty() ? health.withheld : health.fault;
  return machine.mig(index).may_list() ? ""
                                       : "MIG mode is on, and only a server that root starts can list its instances";
}

void AddCards(devices::Machine& machine, bool simulates, Observations& seen) {
  const Node node = machine.node();
  if (node.cards.empty()) {
    const char* mend = PathExists("/dev/dxg") ? "; under WSL2, install NVIDIA's driver in Windows, and none in Linux"
                                              : "; install NVIDIA's driver, or use `berth serve --simulate`";
    seen.push_back({"gpus", simulates ? kNote : kProblem, machine.why_no_cards() + mend});
    return;
  }
  std::map<std::string, int> models;
  for (int index = 0; index < std::ssize(node.cards); ++index) {
    const Card& card = node.cards[index];
    if (const std::string why = WhyNoJobs(machine, index); !why.empty()) {
      seen.push_back({"gpus", kProblem, fmt::format("GPU {} ({}) can take no job: {}", index, card.uuid, why)});
      continue;
    }
    const bool is_unified = card.memory.value == AmountOf(node.allocatable, kMemory);
    ++models[fmt::format("{}, with {} MiB{}", card.product, card.memory.value >> 20,
                         is_unified ? " that the CPUs share" : "")];
  }
  for (const auto& [model, count] : models) seen.push_back({"gpus", kOk, fmt::format("{} x {}", count, model)});
  if (models.empty()) return;
  const auto fence = runtime::DeviceCgroup::Probe(node);
  seen.push_back({"hiding cards", fence ? kOk : kNote,
                  fence ? *fence
                  : geteuid() != 0 && devices::HasDeviceFiles(node)
                      ? "only a server that root starts keeps jobs from each other's cards; check that with sudo"
                      : fence.error().message + "; jobs can open each other's cards"});
  if (!devices::HasDeviceFiles(node))
    seen.push_back({"shares", kNote,
                    "under WSL2 the driver does not say what each process uses, so no share is watched; it has no MIG "
                    "or MPS either"});
}

Strings CdiNamesOf(const Node& node) {
  Strings names;
  for (const Card& card : node.cards) {
    if (card.fault.empty()) names.push_back(devices::HasDeviceFiles(node) ? card.uuid : "all");
  }
  return names;
}

Observation OfStateFolder(const std::string& folder) {
  constexpr double kGibibyte = 1 << 30;
  std::error_code ignored;
  std::filesystem::path nearest = std::filesystem::absolute(folder, ignored);
  struct statfs disk{};
  while (statfs(nearest.c_str(), &disk) != 0 && nearest.has_relative_path()) nearest = nearest.parent_path();
  const double free = static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_bsize) / kGibibyte;
  if (disk.f_type == NFS_SUPER_MAGIC || disk.f_type == CIFS_SUPER_MAGIC || disk.f_type == SMB2_SUPER_MAGIC)
    return {"state folder", kProblem, folder + " is on a network file system; give --state a folder on a local disk"};
  if (free < 1)
    return {"state folder", kProblem, fmt::format("{} has only {:.0f} MiB free; make room", folder, 1024 * free)};
  if (disk.f_type == TMPFS_MAGIC)
    return {"state folder", kNote, folder + " is in memory, and goes with a reboot; give --state a folder on a disk"};
  return {"state folder", kOk, fmt::format("{} has {:.0f} GiB free", folder, free)};
}

Observation OfProgram(const char* name, const char* use) {
  const auto path = FindProgram(name);
  return {name, path ? kOk : kNote, path ? *path : fmt::format("it is not on the PATH; install it for {}", use)};
}

Observation OfCurl() {
  EventLoop loop;
  const auto client = net::HttpClient::Make(loop);
  return {"libcurl", client ? kOk : kNote, client ? "it loads" : client.error().message};
}

}  // namespace

Observations ExamineMachine(const std::string& state_folder, bool simulates) {
  Observations seen{OfKernel()};
  devices::Machine machine(devices::DriverFiles("", ""));
  AddCards(machine, simulates, seen);
  seen.push_back(OfStateFolder(state_folder));
  seen.push_back(OfCurl());
  seen.push_back(OfProgram("podman", "jobs with images"));
  if (!machine.node().cards.empty()) {
    seen.push_back(OfProgram("nvidia-ctk", "cards inside images"));
    if (FindProgram("podman")) seen.push_back(ExamineCdi(CdiNamesOf(machine.node())));
    seen.push_back(OfProgram("nvidia-cuda-mps-control", "shares with memory limits"));
  }
  seen.push_back(OfProgram("jupyter-lab", "JupyterLab notebooks without an image"));
  seen.push_back(OfProgram("code-server", "VS Code notebooks without an image"));
  return seen;
}

}  // namespace berth::cli
