// Answers the kubelet's device requests, which name no pod. The kubelet admits one pod at a time, and its pod-resources
// list has that pod but none still queued, so a request is for the first listed container that lacks the resource.
// Unless exactly one pod matches, the handler lists again, and finally refuses: it never guesses.
#pragma once

#include <functional>
#include <string>

#include "agent/device_ledger.h"
#include "devices/kubelet/device_plugin.h"

namespace berth::agent {

class AllocateHandler {
 public:
  // All must outlive it. `sync` brings the cards up to date with the known pods.
  AllocateHandler(EventLoop& loop, devices::PodResources& kubelet, DeviceLedger& ledger,
                  devices::DeviceManager& device_manager, std::function<void()> sync)
      : loop_(loop), kubelet_(kubelet), ledger_(ledger), device_manager_(device_manager), sync_(std::move(sync)) {}
  AllocateHandler(const AllocateHandler&) = delete;
  AllocateHandler& operator=(const AllocateHandler&) = delete;
  ~AllocateHandler() { loop_.Forget(this); }

  struct Question {
    std::string resource;
    devices::DeviceRequest request;
    bool binding = false;
    net::GrpcCall call;
    Duration since = Uptime();
  };
  void Answer(const Question& question, int looks = 0);

 private:
  struct Asker {
    std::string id;
    size_t container = 0;
  };

  Result<Asker> Identify(const Question& question, const devices::PodDevices& devices);
  // The encoded reply to the kubelet; nullopt while the driver is still preparing the pod's cards.
  Result<std::optional<std::string>> Serve(const Question& question, const Asker& asker);

  EventLoop& loop_;
  devices::PodResources& kubelet_;
  DeviceLedger& ledger_;
  devices::DeviceManager& device_manager_;
  std::function<void()> sync_;
};

}  // namespace berth::agent
