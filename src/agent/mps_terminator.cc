#include "agent/mps_terminator.h"

#include <algorithm>
#include <csignal>

#include "base/event_loop.h"

namespace berth::agent {

void MpsTerminator::Step(const DeviceLedger& ledger, const devices::DeviceManager& device_manager) {
  constexpr Seconds kLead(3);
  const auto before = std::exchange(done_, {});
  for (const auto& [id, pod] : ledger.all()) {
    const auto is_mps = [](const HeldCard& held) { return held.portion.mps; };
    if (!pod.killed_at || !pod.holds() || std::ranges::none_of(pod.cards, is_mps)) continue;
    const bool is_last = Uptime() + kLead >= *pod.killed_at;
    if (before.contains(*done_.emplace(pod.uid, is_last).first)) continue;
    std::vector<pid_t> pids;
    for (const pid_t pid : AllProcesses()) {
      if (ledger.HolderOf(pid) == pod.uid && (is_last || !CatchesSignal(pid, SIGTERM))) pids.push_back(pid);
    }
    device_manager.EndMpsWork({pod.uid, pod.cards}, pids);
  }
}

}  // namespace berth::agent
