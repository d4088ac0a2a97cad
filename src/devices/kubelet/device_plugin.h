// The kubelet's two sockets: one resource served as a device plugin, and the questions of who has which device.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "devices/kubelet/messages.h"
#include "net/grpc.h"

namespace berth::devices {

class DevicePlugin {
 public:
  // `binding` is false when the kubelet only asks for a preference.
  using OnRequest = std::function<void(const DeviceRequest& request, bool binding, const net::GrpcCall& call)>;

  // `kubelet` is the kubelet's folder. The loop must outlive it.
  DevicePlugin(EventLoop& loop, const std::string& kubelet, std::string resource, OnRequest on_request);
  DevicePlugin(const DevicePlugin&) = delete;
  DevicePlugin& operator=(const DevicePlugin&) = delete;
  ~DevicePlugin();

  void Offer(std::vector<PluginDevice> devices);
  // Listens and registers, whenever the kubelet is not following its list. Call it often then: a kubelet that has
  // started anew fails the pods that it admits first.
  void Step();

  [[nodiscard]] bool is_followed() const;
  [[nodiscard]] const std::vector<PluginDevice>& devices() const { return devices_; }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }

 private:
  void Handle(const std::string& method, const std::string& message, const net::GrpcCall& call);

  EventLoop& loop_;
  std::string folder_;
  std::string resource_;
  std::string socket_name_;
  OnRequest on_request_;
  std::vector<PluginDevice> devices_;
  std::unique_ptr<net::GrpcServer> server_;
  std::vector<net::GrpcCall> followers_;
  net::GrpcClient client_;
  Duration next_try_{};
  std::string last_error_;
};

// The socket of another plugin for NVIDIA's cards that is running, or "".
std::string FindRivalPlugin(const std::string& kubelet);

class PodResources {
 public:
  PodResources(EventLoop& loop, const std::string& kubelet)
      : client_(loop), socket_(kubelet + "/pod-resources/kubelet.sock") {}

  // The pod that is being admitted is among them, and those that are still queued are not.
  void List(std::function<void(Result<PodDevices>)> done);
  // The healthy devices that it knows of, given out or not.
  void ListAllocatable(std::function<void(Result<DevicesByResource>)> done);

 private:
  net::GrpcClient client_;
  std::string socket_;
};

}  // namespace berth::devices
