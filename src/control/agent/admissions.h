// Answers the kubelet's requests for devices. They name no pod. But the kubelet admits one pod at a time, and its list
// of pod resources has that one and none that is still queued, so the request is for the first container there that
// lacks the resource. Where that is not exactly one pod it looks again, and in the end refuses: it never guesses.
#pragma once

#include <functional>
#include <string>

#include "control/agent/residents.h"
#include "node/kubelet/device_plugin.h"

namespace berth {

class Admissions {
 public:
  // All must outlive it. `tend` brings the cards up to date with the residents.
  Admissions(EventLoop& loop, PodResources& kubelet, Residents& residents, Keeper& keeper, std::function<void()> tend)
      : loop_(loop), kubelet_(kubelet), residents_(residents), keeper_(keeper), tend_(std::move(tend)) {}
  Admissions(const Admissions&) = delete;
  Admissions& operator=(const Admissions&) = delete;
  ~Admissions() { loop_.Forget(this); }

  struct Question {
    std::string resource;
    DeviceRequest request;
    bool binding = false;
    GrpcCall call;
    Duration since = Uptime();
  };
  void Answer(const Question& question, int looks = 0);

 private:
  struct Asker {
    std::string id;
    size_t container = 0;
  };

  Result<Asker> Identify(const Question& question, const PodDevices& devices);
  // Nothing while the driver is still making its cards ready.
  Result<std::optional<std::string>> Serve(const Question& question, const Asker& asker);

  EventLoop& loop_;
  PodResources& kubelet_;
  Residents& residents_;
  Keeper& keeper_;
  std::function<void()> tend_;
};

}  // namespace berth
