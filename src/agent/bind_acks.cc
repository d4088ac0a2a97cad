#include "agent/bind_acks.h"

#include <algorithm>

namespace berth::agent {

void BindAcks::Answer(const Arrivals& arrivals, const std::function<Result<bool>(const std::string&)>& is_ready,
                      AgentReport& report) {
  std::erase_if(given_, [&](const std::string& ticket) { return !arrivals.contains(ticket); });
  Strings unanswered;
  for (const auto& [ticket, arrival] : arrivals) {
    const Result<bool> ready = is_ready(ticket);
    if (ready == false) {
      report.preparing.push_back(ticket);
    } else if (ready && !given_.contains(ticket)) {
      unanswered.push_back(ticket);
    } else {
      report.answers[ticket] = ready ? "" : ready.error().message;
    }
  }
  has_unanswered_ = !unanswered.empty();
  if (!is_due()) return;
  asking_ = true;
  kubelet_.ListAllocatable([this, unanswered](const Result<devices::DevicesByResource>& known) {
    asking_ = false;
    if (known && HasOurDevices(*known)) return given_.insert(unanswered.begin(), unanswered.end());
    next_question_ = Uptime() + Duration(100);
  });
}

bool BindAcks::HasOurDevices(devices::DevicesByResource known) const {
  return std::ranges::all_of(plugins_, [&](const auto& entry) {
    const std::set<std::string> theirs(known[entry.first].begin(), known[entry.first].end());
    return std::ranges::all_of(entry.second.devices(), [&](const devices::PluginDevice& device) {
      return !device.healthy || theirs.contains(device.id);
    });
  });
}

}  // namespace berth::agent
