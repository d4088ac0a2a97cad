// The checks of `berth doctor`. They change nothing.
#pragma once

#include <vector>

#include "base/text.h"

namespace berth::client {
class KubeBackend;
}

namespace berth::cli {

struct Observation {
  // kNote means that only an optional feature is unavailable.
  enum class Verdict : std::uint8_t { kOk, kNote, kProblem };

  std::string subject;
  Verdict verdict;
  std::string message;  // What was found, and how to fix it.
};
using Observations = std::vector<Observation>;

// With `simulates`, the machine needs no GPU.
Observations ExamineMachine(const std::string& state_folder, bool simulates);
// Compares GPU discovery with nvidia-smi, and runs a CUDA job on each free card through a temporary server.
Observations TryGpus();
// Whether podman can give these cards to a container.
Observation ExamineCdi(const Strings& devices);
Observations ExamineCluster(client::KubeBackend& cluster);

}  // namespace berth::cli
