// Tracks which incoming pods the agent has told the controller it may bind. A bind is acknowledged only once the
// kubelet lists every healthy device that the agent advertises, which also shows that the kubelet is alive.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "api/agent_exchange.h"
#include "devices/kubelet/device_plugin.h"

namespace berth::agent {

class BindAcks {
 public:
  using Plugins = std::map<std::string, devices::DevicePlugin>;

  // Both must outlive it.
  BindAcks(devices::PodResources& kubelet, const Plugins& plugins) : kubelet_(kubelet), plugins_(plugins) {}

  // Fills the report's `answers` and `preparing`. `is_ready` takes a ticket (the id of a bind request); see
  // DeviceManager::IsReady(). A ticket that waits for the driver or the kubelet has no answer yet.
  void Answer(const Arrivals& arrivals, const std::function<Result<bool>(const std::string&)>& is_ready,
              AgentReport& report);

  [[nodiscard]] const std::set<std::string>& given() const { return given_; }
  [[nodiscard]] bool is_asking() const { return asking_; }
  // Whether Answer() should be called again, to check with the kubelet for unanswered bind requests.
  [[nodiscard]] bool is_due() const { return has_unanswered_ && !asking_ && Uptime() >= next_question_; }

 private:
  [[nodiscard]] bool HasOurDevices(devices::DevicesByResource known) const;

  devices::PodResources& kubelet_;
  const Plugins& plugins_;
  std::set<std::string> given_;
  bool asking_ = false;
  bool has_unanswered_ = false;
  Duration next_question_{};
};

}  // namespace berth::agent
