// Which arrivals the agent has told the controller to bind. It consents only once the kubelet has been seen to know
// every device that it is offered, which also shows that the kubelet is alive.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "manifest/agent_exchange.h"
#include "node/kubelet/device_plugin.h"

namespace berth {

class Consents {
 public:
  using Plugins = std::map<std::string, DevicePlugin>;

  // Both must outlive it.
  Consents(PodResources& kubelet, const Plugins& plugins) : kubelet_(kubelet), plugins_(plugins) {}

  // Fills `answers` and `preparing`. `is_ready` takes a ticket; see Keeper::IsReady(). A ticket that waits for the
  // driver or the kubelet has no answer yet.
  void Answer(const Arrivals& arrivals, const std::function<Result<bool>(const std::string&)>& is_ready,
              AgentReport& report);

  [[nodiscard]] const std::set<std::string>& given() const { return given_; }
  [[nodiscard]] bool is_asking() const { return asking_; }
  // Whether Answer() would now say or do more.
  [[nodiscard]] bool is_due() const { return has_unanswered_ && !asking_ && Uptime() >= next_question_; }

 private:
  [[nodiscard]] bool HasOurDevices(DevicesByResource known) const;

  PodResources& kubelet_;
  const Plugins& plugins_;
  std::set<std::string> given_;
  bool asking_ = false;
  bool has_unanswered_ = false;
  Duration next_question_{};
};

}  // namespace berth
