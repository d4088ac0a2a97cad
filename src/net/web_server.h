// Serves HTTP or HTTPS for a program with an event loop. A Listener does the I/O, and each request is handed to the
// loop, so that handlers need no locks.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "net/listener.h"

namespace berth::net {

inline constexpr size_t kMaxWebRequestBytes = 8 * kMebibyte;
inline constexpr size_t kMaxWebConnections = 512;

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

// A JSON error response. The text is under "error", and also under "message" as in the API server's own errors.
WebResponse Refusal(int status, std::string_view message);

class WebServer {
 public:
  using Respond = std::function<void(WebResponse)>;  // To be called once, now or later.
  using Handler = std::function<void(const WebRequest&, const Respond&)>;

  // `address` is HOST:PORT, where an empty host means all interfaces. Unless `plain` is set, the server accepts no
  // connections until it has a certificate.
  static Result<std::unique_ptr<WebServer>> Listen(EventLoop& loop, const std::string& address, Handler handler,
                                                   bool plain = false);
  ~WebServer();

  // Sets the TLS certificate and key, both PEM. Open connections keep the previous certificate.
  Status SetCertificate(const std::string& certificate, const std::string& key);
  [[nodiscard]] int port() const { return listener_->port(); }

 private:
  WebServer(EventLoop& loop, Handler handler, std::unique_ptr<Listener> listener);
  void Start();
  void HandleQueued();
  // These two methods run on a connection's thread.
  void Serve(std::unique_ptr<ByteStream> stream, Listener::Activity& activity);
  std::optional<WebResponse> AskLoop(WebRequest request);

  EventLoop& loop_;
  Handler handler_;
  Fd wakeup_;
  bool started_ = false;
  std::atomic<bool> closing_ = false;
  std::mutex mutex_;
  std::vector<std::pair<WebRequest, Respond>> queued_;
  std::unique_ptr<Listener> listener_;  // Declared last, so its threads end before other members are destroyed.
};

}  // namespace berth::net
