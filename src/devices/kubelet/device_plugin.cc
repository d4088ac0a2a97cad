#include "devices/kubelet/device_plugin.h"

#include <unistd.h>

#include <algorithm>

#include "base/file.h"

namespace berth::devices {
namespace {

constexpr Seconds kPatience(3);

}  // namespace

DevicePlugin::DevicePlugin(EventLoop& loop, const std::string& kubelet, std::string resource, OnRequest on_request)
    : loop_(loop),
      folder_(kubelet + "/device-plugins/"),
      resource_(std::move(resource)),
      socket_name_(fmt::format("berth-{}.sock", resource_.substr(resource_.find('/') + 1))),
      on_request_(std::move(on_request)),
      client_(loop) {}

DevicePlugin::~DevicePlugin() {
  if (server_) unlink((folder_ + socket_name_).c_str());
}

bool DevicePlugin::is_watched() const { return std::ranges::any_of(watchers_, &net::GrpcCall::is_open); }

void DevicePlugin::Offer(std::vector<PluginDevice> devices) {
  if (devices == devices_) return;
  devices_ = std::move(devices);
  std::erase_if(watchers_, [](const net::GrpcCall& call) { return !call.is_open(); });
  for (const net::GrpcCall& call : watchers_) call.Send(EncodeDeviceList(devices_));
}

void DevicePlugin::Step() {
  if (is_watched() || Uptime() < next_try_) return;
  // A kubelet that starts removes every socket.
  if (!server_ || !PathExists(folder_ + socket_name_)) {
    server_.reset();
    auto server =
        net::GrpcServer::Listen(loop_, folder_ + socket_name_, [this](const auto&... call) { Handle(call...); });
    if (!server) {
      last_error_ = server.error().message;
      return;
    }
    server_ = std::move(*server);
  }
  next_try_ = Uptime() + 2 * kPatience;
  client_.Call(folder_ + "kubelet.sock", "/v1beta1.Registration/Register", EncodeRegistration(socket_name_, resource_),
               kPatience, [this](const Result<std::string>& reply) {
                 last_error_ = reply ? "" : reply.error().message;
                 next_try_ = reply && !is_watched() ? Uptime() + Seconds(1) : Duration(0);
               });
}

void DevicePlugin::Handle(const std::string& method, const std::string& message, const net::GrpcCall& call) {
  const std::string name = method.substr(method.rfind('/') + 1);
  if (name == "GetDevicePluginOptions") return call.Finish(EncodePluginOptions());
  if (name == "ListAndWatch") return watchers_.emplace_back(call).Send(EncodeDeviceList(devices_));
  if (name != "Allocate" && name != "GetPreferredAllocation")
    return call.Finish(Fail("berth has no method {}", method));
  const auto request = DecodeDeviceRequest(message);
  if (request) {
    on_request_(*request, name == "Allocate", call);
  } else {
    call.Finish(tl::unexpected(request.error()));
  }
}

std::string FindOtherPlugin(const std::string& kubelet) {
  const std::string folder = kubelet + "/device-plugins/";
  for (const std::string& name : ListFolder(folder).value_or(Strings{})) {
    if (name.starts_with("nvidia") && net::IsListening(folder + name)) return name;
  }
  return "";
}

void PodResources::List(std::function<void(Result<PodDevices>)> done) {
  client_.Call(socket_, "/v1.PodResourcesLister/List", "", kPatience,
               [done = std::move(done)](const Result<std::string>& reply) { done(reply.and_then(DecodePodDevices)); });
}

void PodResources::ListAllocatable(std::function<void(Result<DevicesByResource>)> done) {
  client_.Call(socket_, "/v1.PodResourcesLister/GetAllocatableResources", "", kPatience,
               [done = std::move(done)](const Result<std::string>& reply) { done(reply.and_then(DecodeAllocatable)); });
}

}  // namespace berth::devices
