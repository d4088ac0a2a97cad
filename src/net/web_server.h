// An HTTPS or HTTP server. It does its own I/O on a thread, and hands each request to the event loop, so that handlers
// need no locks. Boost.Beast stays behind this header.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "base/result.h"

namespace berth::net {

inline constexpr size_t kMaxWebRequestBytes = 8 * kMebibyte;
inline constexpr int kMaxWebConnections = 512;

struct WebRequest {
  std::string method;
  std::string target;
  std::string body;
  std::string authorization;

  [[nodiscard]] std::string path() const { return target.substr(0, target.find('?')); }
};

struct WebResponse {
  int status = 200;
  std::string body;
  const char* type = "application/json";
};

// It has the text under "error", and under "message" as the API server's own refusals do.
WebResponse Refusal(int status, std::string_view message);

class WebServer {
 public:
  using Respond = std::function<void(WebResponse)>;  // To be called once, now or later.
  using Handler = std::function<void(const WebRequest&, const Respond&)>;

  // `address` is HOST:PORT, with an empty host for all. Unless it is `plain`, it turns everyone away until it has a
  // certificate.
  static Result<std::unique_ptr<WebServer>> Listen(EventLoop& loop, const std::string& address, Handler handler,
                                                   bool plain = false);
  virtual ~WebServer() = default;

  // Both are PEM. Connections that are open keep the one they have.
  virtual Status SetCertificate(const std::string& certificate, const std::string& key) = 0;
  [[nodiscard]] virtual int port() const = 0;
};

}  // namespace berth::net
