#include "dashboard/port_forward.h"

#include <array>

#include "kube/channels.h"
#include "kube/resources.h"

namespace berth::dashboard {
namespace {

// Channel 0 has the data and 1 an error. Each begins with the two bytes of the port.
class Tunnel final : public net::ByteStream {
 public:
  explicit Tunnel(kube::Channels channels) : channels_(std::move(channels)) {}

  Result<bool> Take(std::string& buffer) override {
    while (auto piece = BERTH_TRY(channels_.Take())) {
      const bool is_error = piece->channel != 0;
      if (!std::exchange(has_begun_[is_error ? 1 : 0], true)) piece->data.erase(0, 2);
      if (piece->data.empty()) continue;
      if (is_error) return Fail("{}", piece->data);
      buffer += piece->data;
      return true;
    }
    return false;
  }
  Status Write(std::string_view data) override { return channels_.Write(0, data); }
  [[nodiscard]] int fd() const override { return channels_.fd(); }

 private:
  kube::Channels channels_;
  std::array<bool, 2> has_begun_{};
};

}  // namespace

Result<std::unique_ptr<net::ByteStream>> ForwardToPod(kube::Session& session, const ObjectKey& pod, int port) {
  const std::string path = fmt::format("{}?ports={}", kube::PathOf(pod, "portforward"), port);
  return std::make_unique<Tunnel>(BERTH_TRY(kube::Channels::Open(session, path, 4)));
}

}  // namespace berth::dashboard
