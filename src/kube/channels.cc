#include "kube/channels.h"

#include "base/secrets.h"
#include "document/json.h"

namespace berth::kube {
namespace {

constexpr Seconds kUpgradeTimeout(30);
constexpr int kBinary = 2;
constexpr int kClose = 8;
constexpr int kPing = 9;
constexpr int kPong = 10;
constexpr size_t kTwoBytesFollow = 126;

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

Result<Channels> Channels::Open(Session& session, const std::string& path, int protocol) {
  constexpr std::string_view kScheme = "https://";
  net::HttpRequest call{.url = path};
  BERTH_TRY(session.Sign(call));
  const net::Transport& transport = *call.transport;
  if (!call.url.starts_with(kScheme) || !transport.proxy.empty())
    return Fail(
        "berth reaches a pod only straight through an API server with TLS; use kubectl, or the cluster's own "
        "dashboard");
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
                                    {"Sec-WebSocket-Protocol", fmt::format("v{}.channel.k8s.io", protocol)}}};
  for (const std::string& header : call.headers)
    request.headers.emplace_back(header.substr(0, header.find(':')), Trim(header.substr(header.find(':') + 1)));
  BERTH_TRY(peer->stream().Write(request.Format()));
  const int status = BERTH_TRY(peer->ReadResponse(request, kUpgradeTimeout)).status;
  if (status == 101) return Channels(std::move(peer));
  const std::string refusal = BERTH_TRY(peer->ReadBody(kMebibyte, kUpgradeTimeout));
  const std::string message = ParseJson(refusal).value_or(Value())["message"].text();
  const std::string why = "cannot reach the pod: " + (message.empty() ? Quoted(refusal) : message);
  return status == 403 ? Fail(ErrorCode::kForbidden, "{}", why) : Fail("{}", why);
}

// Sends a WebSocket frame with a zero mask. Masking only protects proxies from forged requests, and they cannot see
// into TLS.
Status Channels::Send(int code, const std::string& payload) {
  const bool is_long = payload.size() >= kTwoBytesFollow;
  std::string frame{static_cast<char>(0x80 | code),
                    static_cast<char>(0x80 | (is_long ? kTwoBytesFollow : payload.size()))};
  if (is_long) frame += {static_cast<char>(payload.size() >> 8), static_cast<char>(payload.size())};
  return peer_->stream().Write(frame + std::string(4, 0) + payload);
}

Result<bool> Channels::TakeFrame(std::optional<Piece>& piece) {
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
  if (code != 0) channel_ = static_cast<unsigned char>(payload[0]);
  piece = {channel_, payload.substr(code != 0 ? 1 : 0)};
  return true;
}

Result<std::optional<Channels::Piece>> Channels::Take() {
  std::optional<Piece> piece;
  while (!piece && (BERTH_TRY(TakeFrame(piece)) || BERTH_TRY(peer_->stream().Take(input_)))) {
  }
  return piece;
}

Status Channels::Write(int channel, std::string_view data) {
  constexpr size_t kLongest = 32768;
  for (; !data.empty(); data.remove_prefix(std::min(data.size(), kLongest)))
    BERTH_TRY(Send(kBinary, std::string(1, static_cast<char>(channel)).append(data.substr(0, kLongest))));
  return {};
}

}  // namespace berth::kube
