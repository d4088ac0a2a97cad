// gRPC without TLS on Unix sockets, as the kubelet speaks it, on an event loop. nghttp2 does the HTTP/2. Messages are
// passed as serialized bytes. A callback never runs before the function that triggered it has returned.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "base/result.h"

namespace berth::net {

class GrpcLink;

// The server's side of one call. It may be kept for later replies, and does nothing once the client has disconnected.
class GrpcCall {
 public:
  GrpcCall(std::weak_ptr<GrpcLink> link, std::int32_t stream) : link_(std::move(link)), stream_(stream) {}

  [[nodiscard]] bool is_open() const;
  // Sends one message of a streaming response.
  void Send(std::string_view message) const;
  // Ends the call with a single reply or an error.
  void Finish(const Result<std::string>& reply) const;

 private:
  std::weak_ptr<GrpcLink> link_;
  std::int32_t stream_;
};

class GrpcServer {
 public:
  using Handler = std::function<void(const std::string& method, const std::string& request, const GrpcCall& call)>;

  // Replaces the socket at `path`. The loop must outlive the server.
  static Result<std::unique_ptr<GrpcServer>> Listen(EventLoop& loop, const std::string& path, Handler handler);
  GrpcServer(EventLoop& loop, Fd listener, Handler handler);
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;
  ~GrpcServer() { loop_.Unwatch(listener_.get()); }

 private:
  EventLoop& loop_;
  Fd listener_;
  Handler handler_;
  std::list<std::shared_ptr<GrpcLink>> links_;
};

// Each call has a connection of its own. Destroying the client ends its calls, without calling back.
class GrpcClient {
 public:
  using Done = std::function<void(Result<std::string>)>;

  explicit GrpcClient(EventLoop& loop) : loop_(loop) {}
  GrpcClient(const GrpcClient&) = delete;
  GrpcClient& operator=(const GrpcClient&) = delete;
  ~GrpcClient() { loop_.Forget(this); }

  void Call(const std::string& socket, const std::string& method, std::string_view request, Duration timeout,
            Done done);

 private:
  EventLoop& loop_;
  std::list<std::shared_ptr<GrpcLink>> links_;
};

// Whether a server accepts connections on this Unix socket.
bool IsListening(const std::string& socket);

}  // namespace berth::net
