// Which arrivals the agent has told the controller to bind. It consents only once the kubelet has been seen to know
// every device that it is offered, which also shows that the kubelet is alive.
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

  // Fills `answers` and `preparing`. `is_ready` takes a ticket; see DeviceManager::IsReady(). A ticket that waits for
  // the driver or the kubelet has no answer yet.
  void Answer(const Arrivals& arrivals, const std::function<Result<bool>(const std::string&)>& is_ready,
              AgentReport& report);

  [[nodiscard]] const std::set<std::string>& given() const { return given_; }
  [[nodiscard]] bool is_asking() const { return asking_; }
  // Whether Answer() would now say or do more.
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
