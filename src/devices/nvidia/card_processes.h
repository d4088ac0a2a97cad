// The processes on a card.
#pragma once

#include <sys/types.h>

#include <vector>

#include "devices/nvidia/nvml_api.h"
#include "model/node.h"

namespace berth::devices {

struct CardProcess {
  pid_t pid = 0;
  Bytes used;             // Zero where the driver does not say.
  unsigned instance = 0;  // The id of its GPU instance, on a MIG card.
};

enum class ProcessKind : std::uint8_t { kCompute, kGraphics };

// Fills `processes`, in the order of their pids.
nvml::Code ListProcesses(const nvml::Functions& api, nvml::Device device, ProcessKind kind,
                         std::vector<CardProcess>& processes);

OutsideProcess DescribeProcess(pid_t pid);

// Whether a compute process is a small desktop component and not a job. `graphics` are its card's graphics processes.
bool IsOfDesktop(const CardProcess& process, const std::string& command, const std::vector<CardProcess>& graphics);

}  // namespace berth::devices
