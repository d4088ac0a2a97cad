#include "devices/nvidia/driver_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/file.h"
#include "devices/nvidia/nvml_api.h"

namespace berth::devices {
namespace {

// Resolves `path` with symlinks followed as if `root` were /. Returns "" if the file does not exist.
std::string ResolveUnder(const std::string& root, const std::string& path) {
  const auto folder = OpenFile(root, O_PATH | O_DIRECTORY);
  if (!folder) return "";
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  const Fd file(static_cast<int>(syscall(SYS_openat2, folder->get(), path.c_str(), &how, sizeof how)));
  if (!file)
    return errno != ENOENT && access((root + path).c_str(), R_OK) == 0 ? root + path : "";  // Before Linux 5.6.
  std::array<char, PATH_MAX> name{};
  return readlink(fmt::format("/proc/self/fd/{}", file.get()).c_str(), name.data(), name.size() - 1) > 0 ? name.data()
                                                                                                         : "";
}

Status JoinHost(std::initializer_list<const char*> namespaces) {
  for (const char* name : namespaces) {
    const Fd space = BERTH_TRY(OpenFile(fmt::format("/proc/1/ns/{}", name), O_RDONLY));
    if (setns(space.get(), 0) != 0) return FailErrno("cannot join the host's {} namespace", name);
  }
  return {};
}

// Moves this process out of the container, since the runtime stops a container by killing everything in its cgroup.
Status LeaveContainer(const std::string& shared_memory) {
  BERTH_TRY(JoinHost({"cgroup", "ipc", "net", "uts"}));
  Strings hierarchies = ListFolder("/sys/fs/cgroup").value_or(Strings{});
  hierarchies.emplace_back(".");
  for (const std::string& name : hierarchies) {
    const std::string members = fmt::format("/sys/fs/cgroup/{}/cgroup.procs", name);
    const bool is_root = name == "." || !PathExists("/sys/fs/cgroup/cgroup.procs");
    if (is_root && access(members.c_str(), W_OK) == 0) BERTH_TRY(WriteFile(members, "0"));
  }
  struct stat folder{};
  struct stat parent{};
  const bool mounted = stat(shared_memory.c_str(), &folder) == 0 &&
                       stat((shared_memory + "/..").c_str(), &parent) == 0 && folder.st_dev != parent.st_dev;
  if ((!mounted && mount("shm", shared_memory.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") != 0) ||
      unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
      mount(shared_memory.c_str(), "/dev/shm", nullptr, MS_BIND, nullptr) != 0)
    return FailErrno("cannot mount {}", shared_memory);
  return {};
}

}  // namespace

DriverFiles::DriverFiles(std::string host_root, const std::string& driver_root)
    : host_root_(std::move(host_root)), library_(nvml::kLibrary) {
  if (host_root_.empty() && driver_root.empty()) return;
  // Candidate driver roots. The second is the GPU Operator's, and the third GKE's.
  for (const std::string& root :
       {driver_root, std::string("/run/nvidia/driver"), std::string("/home/kubernetes/bin/nvidia"), std::string("/")}) {
    for (const char* folder :
         {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/lib64", "/usr/lib"}) {
      const std::string found =
          root.empty() ? "" : ResolveUnder(Reach(root), fmt::format("{}/{}", folder, nvml::kLibrary));
      if (found.empty()) continue;
      library_ = found;
      if (std::string cuda = ResolveUnder(Reach(root), fmt::format("{}/{}", folder, kCudaLibrary)); !cuda.empty())
        cuda_library_ = std::move(cuda);
      driver_root_ = root;
      if (root != "/") library_folder_ = root + folder;
      return;
    }
  }
}

Result<std::string> DriverFiles::Find(const std::string& program) const {
  if (host_root_.empty() && driver_root_ == "/") return FindProgram(program);
  if (program.starts_with('/')) return program;
  for (const std::string& folder : Strings{driver_root_ + "/usr/bin", driver_root_ + "/bin", driver_root_ + "/toolkit",
                                           "/usr/bin", "/usr/local/bin", "/usr/local/nvidia/toolkit"}) {
    std::string path = fmt::format("{}/{}", folder, program);
    if (struct stat file{}; lstat(Reach(path).c_str(), &file) == 0) return path;
  }
  return Fail("the node has no {}; install it", program);
}

// Symlinks only NVIDIA's libraries, since the driver's directory may hold a libc that does not suit the host's loader.
Result<std::string> DriverFiles::LinkLibraries() const {
  std::string folder = "/run/berth-libraries";
  BERTH_TRY(MakeFolder(Reach(folder), 0755));
  for (const std::string& name : BERTH_TRY(ListFolder(Reach(library_folder_)))) {
    const std::string link = Reach(fmt::format("{}/{}", folder, name));
    if (!name.starts_with("libnvidia-") && !name.starts_with("libcuda.")) continue;
    if (symlink(fmt::format("{}/{}", library_folder_, name).c_str(), link.c_str()) != 0 && errno != EEXIST)
      return FailErrno("cannot make {}", link);
  }
  return folder;
}

Result<std::string> DriverFiles::Run(Invocation invocation) const {
  invocation.command.front() = BERTH_TRY(Find(invocation.command.front()));
  if (!library_folder_.empty()) invocation.environment.push_back("LD_LIBRARY_PATH=" + BERTH_TRY(LinkLibraries()));
  if (!host_root_.empty() || !library_folder_.empty())
    invocation.environment.push_back(fmt::format(
        "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:{0}/usr/bin:{0}/bin:{0}/toolkit:/usr/local/nvidia/toolkit",
        driver_root_));
  invocation.prepare = [this, then = std::move(invocation.prepare)]() -> Status {
    if (!host_root_.empty()) BERTH_TRY(JoinHost({"mnt"}));
    return then ? then() : Status();
  };
  return Capture(std::move(invocation));
}

Status DriverFiles::RunDaemon(Invocation invocation, const std::string& shared_memory) const {
  invocation.prepare = [&]() -> Status {
    if (!host_root_.empty()) BERTH_TRY(LeaveContainer(shared_memory));
    setsid();
    const Fd nowhere = BERTH_TRY(OpenFile("/dev/null", O_WRONLY));
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere.get(), stream);
    return {};
  };
  BERTH_TRY(Run(std::move(invocation)));
  return {};
}

}  // namespace berth::devices
