#include "dashboard/port_forward.h"

#include <array>

#include "base/secrets.h"
#include "document/json.h"
#include "kube/resources.h"
#include "net/http_connection.h"

namespace berth::dashboard {
namespace {

constexpr Seconds kForwardTimeout(30);

// Kubernetes' channel protocol on a WebSocket: a message begins with its channel, 0 for data and 1 for an error, and
// each channel with the two bytes of the port.
class Tunnel final : public net::ByteStream {
 public:
  explicit Tunnel(std::unique_ptr<net::HttpConnection> peer) : peer_(std::move(peer)), input_(peer_->TakeRest()) {}

  Result<bool> Take(std::string& buffer) override {
    const size_t before = buffer.size();
    while (buffer.size() == before) {
      if (!BERTH_TRY(TakeFrame(buffer)) && !BERTH_TRY(peer_->stream().Take(input_))) return false;
    }
    return true;
  }

  Status Write(std::string_view data) override {
    constexpr size_t kLongest = 32768;
    for (; !data.empty(); data.remove_prefix(std::min(data.size(), kLongest)))
      BERTH_TRY(Send(kBinary, std::string(1, 0).append(data.substr(0, kLongest))));
    return {};
  }

  [[nodiscard]] int fd() const override { return peer_->stream().fd(); }

 private:
  static constexpr int kBinary = 2;
  static constexpr int kClose = 8;
  static constexpr int kPing = 9;
  static constexpr int kPong = 10;
  static constexpr size_t kTwoBytesFollow = 126;

  // Sends a WebSocket frame with a zero mask. Masking only protects proxies from forged requests, and they cannot see
  // into TLS.
  Status Send(int code, const std::string& payload) {
    const bool is_long = payload.size() >= kTwoBytesFollow;
    std::string frame{static_cast<char>(0x80 | code),
                      static_cast<char>(0x80 | (is_long ? kTwoBytesFollow : payload.size()))};
    if (is_long) frame += {static_cast<char>(payload.size() >> 8), static_cast<char>(payload.size())};
    return peer_->stream().Write(frame + std::string(4, 0) + payload);
  }

  // Consumes one WebSocket frame, and returns whether a complete frame was available.
  Result<bool> TakeFrame(std::string& buffer) {
    const auto byte = [&](size_t at) -> size_t {
      return at < input_.size() ? static_cast<unsigned char>(input_[at]) : 0;
    };
    const size_t start = byte(1) < kTwoBytesFollow ? 2 : byte(1) == kTwoBytesFollow ? 4 : 10;
    size_t size = start == 2 ? byte(1) : 0;
    for (size_t at = 2; at < start; ++at) size = size << 8 | byte(at);
    if (input_.size() >= start && size > 16 * kMebibyte) return Fail("the API server sent too large a frame");
    if (input_.size() < start || input_.size() - start < size) return false;
    const size_t code = byte(0) & 0x0f;
    std::string payload = input_.substr(start, size);
    input_.erase(0, start + size);
    if (code == kClose) return Fail("the connection was closed");
    if (code == kPing) BERTH_TRY(Send(kPong, payload));
    if (code > kBinary || payload.empty()) return true;
    if (code != 0) channel_ = payload[0] == 0 ? 0 : 1;
    if (code != 0) payload.erase(0, std::exchange(has_begun_[channel_], true) ? 1 : 3);
    if (channel_ == 1 && !payload.empty()) return Fail("{}", payload);
    buffer += payload;
    return true;
  }

  std::unique_ptr<net::HttpConnection> peer_;
  std::string input_;
  size_t channel_ = 0;
  std::array<bool, 2> has_begun_{};
};

// Splits "host:443", "[::1]:443" or "host" into host and port (default 443).
std::pair<std::string, std::string> SplitHost(std::string authority) {
  const size_t colon = authority.rfind(':');
  const bool has_port = colon != std::string::npos && !authority.ends_with(']');
  const std::string port = has_port ? authority.substr(colon + 1) : "443";
  if (has_port) authority.resize(colon);
  std::erase_if(authority, [](char c) { return c == '[' || c == ']'; });
  return {authority, port};
}

}  // namespace

Result<std::unique_ptr<net::ByteStream>> ForwardToPod(kube::Session& session, const ObjectKey& pod, int port) {
  constexpr std::string_view kScheme = "https://";
  net::HttpRequest call{.url = fmt::format("{}?ports={}", kube::PathOf(pod, "portforward"), port)};
  BERTH_TRY(session.Sign(call));
  const net::Transport& transport = *call.transport;
  if (!call.url.starts_with(kScheme) || !transport.proxy.empty())
    return Fail("berth forwards a port only straight to an API server with TLS; use the cluster's own dashboard");
  const size_t slash = call.url.find('/', kScheme.size());
  const std::string authority = call.url.substr(kScheme.size(), slash - kScheme.size());
  const auto [host, service] = SplitHost(transport.address.empty() ? authority : transport.address);
  auto peer = std::make_unique<net::HttpConnection>(
      BERTH_TRY(net::ConnectTls(BERTH_TRY(net::ConnectByTcp(host, service)), SplitHost(authority).first, transport)));

  net::HttpHead request{.method = "GET",
                        .target = call.url.substr(slash),
                        .headers = {{"Host", authority},
                                    {"Connection", "Upgrade"},
                                    {"Upgrade", "websocket"},
                                    {"Sec-WebSocket-Version", "13"},
                                    {"Sec-WebSocket-Key", ToBase64(MakeSecret().substr(0, 16))},
                                    {"Sec-WebSocket-Protocol", "v4.channel.k8s.io"}}};
  for (const std::string& header : call.headers)
    request.headers.emplace_back(header.substr(0, header.find(':')), Trim(header.substr(header.find(':') + 1)));
  BERTH_TRY(peer->stream().Write(request.Format()));
  if (BERTH_TRY(peer->ReadResponse(request, kForwardTimeout)).status == 101)
    return std::make_unique<Tunnel>(std::move(peer));
  const std::string refusal = BERTH_TRY(peer->ReadBody(kMebibyte, kForwardTimeout));
  const std::string message = ParseJson(refusal).value_or(Value())["message"].text();
  return Fail("cannot forward a port: {}", message.empty() ? Quoted(refusal) : message);
}

}  // namespace berth::dashboard
