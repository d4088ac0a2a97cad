#include "runtime/device_cgroup.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "devices/nvidia/device_files.h"
#include "devices/nvidia/machine.h"
#include "runtime/cgroups.h"

namespace berth::runtime {
namespace {

std::string FolderOf(const Hierarchy& hierarchy, const std::string& id) {
  return hierarchy.own_folder + "/berth-" + id;
}

Status DenyByList(const std::string& folder, const std::vector<dev_t>& devices) {
  for (const dev_t device : devices) {
    BERTH_TRY(WriteFile(folder + "/devices.deny", fmt::format("c {}:{} rw", major(device), minor(device))));
  }
  return {};
}

// Builds a BPF program that returns 0 (deny) for `devices`, and 1 (allow) for all others.
std::vector<bpf_insn> DenyingProgram(const std::vector<dev_t>& devices) {
  constexpr std::uint8_t kLoad = BPF_LDX | BPF_MEM | BPF_W;
  constexpr std::uint8_t kSkipUnless = BPF_JMP | BPF_JNE | BPF_K;
  constexpr std::uint8_t kSet = BPF_ALU64 | BPF_MOV | BPF_K;
  constexpr std::uint8_t kExit = BPF_JMP | BPF_EXIT;
  std::vector<bpf_insn> program{{kLoad, BPF_REG_2, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, access_type), 0},
                                {BPF_ALU64 | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xffff},
                                {kLoad, BPF_REG_3, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, major), 0},
                                {kLoad, BPF_REG_4, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, minor), 0}};
  for (const dev_t device : devices) {
    program.insert(program.end(), {{kSkipUnless, BPF_REG_2, 0, 4, BPF_DEVCG_DEV_CHAR},
                                   {kSkipUnless, BPF_REG_3, 0, 3, static_cast<int>(major(device))},
                                   {kSkipUnless, BPF_REG_4, 0, 2, static_cast<int>(minor(device))},
                                   {kSet, BPF_REG_0, 0, 0, 0},
                                   {kExit, 0, 0, 0, 0}});
  }
  program.insert(program.end(), {{kSet, BPF_REG_0, 0, 0, 1}, {kExit, 0, 0, 0, 0}});
  return program;
}

Status DenyByProgram(const std::string& folder, const std::vector<dev_t>& devices) {
  const std::vector<bpf_insn> instructions = DenyingProgram(devices);
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insns = reinterpret_cast<std::uintptr_t>(instructions.data());
  request.insn_cnt = instructions.size();
  request.license = reinterpret_cast<std::uintptr_t>("");
  const Fd program(static_cast<int>(syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request)));
  if (!program) return FailErrno("cannot load the device filter");

  const Fd cgroup = BERTH_TRY(OpenFile(folder, O_RDONLY | O_DIRECTORY));
  std::memset(&request, 0, sizeof request);
  request.target_fd = cgroup.get();
  request.attach_bpf_fd = program.get();
  request.attach_type = BPF_CGROUP_DEVICE;
  request.attach_flags = BPF_F_ALLOW_MULTI;
  if (syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request) != 0)
    return FailErrno("cannot attach the device filter");
  return {};
}

}  // namespace

Result<DeviceCgroup> DeviceCgroup::Create(const std::string& id, const std::vector<dev_t>& hidden) {
  const Hierarchy hierarchy = BERTH_TRY(FindHierarchy("devices"));
  const std::string folder = FolderOf(hierarchy, id);
  if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) return FailErrno("cannot make the cgroup {}", folder);
  const Status denied = hierarchy.version == 1 ? DenyByList(folder, hidden) : DenyByProgram(folder, hidden);
  if (denied) return DeviceCgroup(folder);
  rmdir(folder.c_str());
  return tl::unexpected(denied.error());
}

Result<bool> DeviceCgroup::ApplyTo(const std::string& folder, const std::vector<dev_t>& hidden) {
  if (BERTH_TRY(FindHierarchy("devices")).version != 2) return false;
  if (!hidden.empty()) BERTH_TRY(DenyByProgram(folder, hidden));
  return true;
}

void DeviceCgroup::Remove(const std::string& id) {
  if (const auto hierarchy = FindHierarchy("devices")) RemoveCgroup(FolderOf(*hierarchy, id));
}

Result<std::string> DeviceCgroup::Probe(const Node& node) {
  if (!devices::HasDeviceFiles(node)) return Fail("the cards have no device files of their own, as under WSL2");
  if (geteuid() != 0) return Fail("the server is not root");
  const std::string id = fmt::format("probe-{}", getpid());
  BERTH_TRY(Create(id, {devices::DeviceOfCard(0)}));
  Remove(id);
  return fmt::format("cgroup v{}", BERTH_TRY(FindHierarchy("devices")).version);
}

Status DeviceCgroup::Enter() const { return WriteFile(folder_ + "/cgroup.procs", "0"); }

}  // namespace berth::runtime
