#include "devices/nvidia/card_processes.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/process.h"

namespace berth::devices {
namespace {

constexpr size_t kLongRecord = 32;

// Early drivers of the 535 branch added a field to NVML's process record, without renaming the function.
size_t SizeOfRecord(const nvml::Functions& api) {
  std::array<char, nvml::kTextSize> text{};
  api.driver_version(text.data(), text.size());
  const Strings parts = Split(text.data(), '.');
  return parts.size() > 1 && parts[0] == "535" && ParseInt(parts[1]).value_or(0) < 98 ? kLongRecord
                                                                                      : sizeof(nvml::ProcessInfo);
}

// The kernel cuts a process's name to 15 characters.
std::string ProcessNameIn(const std::string& folder) {
  const std::string name(Trim(ReadFile(folder + "/comm").value_or("unknown")));
  const std::string path = Split(ReadFile(folder + "/cmdline").value_or(""), '\0').front();
  const std::string program = path.substr(path.rfind('/') + 1);
  return program.starts_with(name) ? program : name;
}

}  // namespace

nvml::Code ListProcesses(const nvml::Functions& api, nvml::Device device, ProcessKind kind,
                         std::vector<CardProcess>& processes) {
  std::vector<nvml::ProcessInfo> buffer;
  nvml::Code code = nvml::kInsufficientSize;
  unsigned count = 0;
  for (int attempt = 0; attempt < 4 && code == nvml::kInsufficientSize; ++attempt) {
    count += 64;                       // More processes may start between two calls.
    buffer.resize(size_t{2} * count);  // Doubled, to fit the longer records of early 535 drivers.
    code = (kind == ProcessKind::kCompute ? api.processes : api.graphics_processes)(device, &count, buffer.data());
    if (code == nvml::kFunctionNotFound && kind == ProcessKind::kCompute)
      code = api.processes_before_r510(device, &count, buffer.data());
  }
  processes.clear();
  const size_t stride = count > 1 ? SizeOfRecord(api) : 0;
  for (size_t i = 0; code == nvml::kSuccess && i < count; ++i) {
    nvml::ProcessInfo record{};
    std::memcpy(&record, reinterpret_cast<const char*>(buffer.data()) + i * stride, sizeof record);
    processes.push_back({static_cast<pid_t>(record.pid),
                         {record.used_memory < kSaturated ? Saturate(record.used_memory) : 0},
                         record.gpu_instance});
  }
  std::ranges::sort(processes, {}, &CardProcess::pid);
  return code;
}

OutsideProcess DescribeProcess(pid_t pid) {
  const std::string folder = fmt::format("/proc/{}", pid);
  struct stat owner{};
  if (stat(folder.c_str(), &owner) != 0) return {pid, "a process that is hidden from berth", "unknown"};
  const std::string name = Quoted(ProcessNameIn(folder));
  return {pid, name.substr(1, name.size() - 2), AccountOf(owner.st_uid).name};
}

bool IsOfDesktop(const CardProcess& process, const std::string& command, const std::vector<CardProcess>& graphics) {
  // These desktop programs hold a CUDA context to encode video, with or without a graphics context.
  static const Strings kPrefixes{"gnome-remote-de", "gnome-shell", "kwin_",    "Xorg",    "Xwayland",
                                 "nxnode",          "dcvagent",    "sunshine", "rustdesk"};
  // Python processes are excluded: a simulator or a renderer uses graphics too, but is a real job.
  const bool draws = std::ranges::count(graphics, process.pid, &CardProcess::pid) > 0 && !command.starts_with("python");
  return process.used <= Mebibytes(1024) && (draws || std::ranges::any_of(kPrefixes, [&](const std::string& prefix) {
                                               return command.starts_with(prefix);
                                             }));
}

}  // namespace berth::devices
