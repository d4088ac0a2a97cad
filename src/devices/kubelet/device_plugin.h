// The kubelet's two gRPC APIs: a device plugin for one resource, and a client that asks which pod has which device.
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
  // `binding` is true for Allocate, and false for GetPreferredAllocation.
  using OnRequest = std::function<void(const DeviceRequest& request, bool binding, const net::GrpcCall& call)>;

  // `kubelet` is the kubelet's root directory. `loop` must outlive this object.
  DevicePlugin(EventLoop& loop, const std::string& kubelet, std::string resource, OnRequest on_request);
  DevicePlugin(const DevicePlugin&) = delete;
  DevicePlugin& operator=(const DevicePlugin&) = delete;
  ~DevicePlugin();

  void Offer(std::vector<PluginDevice> devices);
  // Listens and registers with the kubelet whenever that has no ListAndWatch stream open. Call it often then: a
  // restarted kubelet fails the pods that it admits before the plugin has registered.
  void Step();

  [[nodiscard]] bool is_watched() const;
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
  std::vector<net::GrpcCall> watchers_;
  net::GrpcClient client_;
  Duration next_try_{};
  std::string last_error_;
};

// The socket of another plugin for NVIDIA's cards that is running, or "".
std::string FindOtherPlugin(const std::string& kubelet);

class PodResources {
 public:
  PodResources(EventLoop& loop, const std::string& kubelet)
      : client_(loop), socket_(kubelet + "/pod-resources/kubelet.sock") {}

  // Lists each pod's devices. It includes the pod that the kubelet is admitting, but not those still queued.
  void List(std::function<void(Result<PodDevices>)> done);
  // Lists the healthy devices that the kubelet knows of, allocated or not.
  void ListAllocatable(std::function<void(Result<DevicesByResource>)> done);

 private:
  net::GrpcClient client_;
  std::string socket_;
};

}  // namespace berth::devices
