// Kubernetes' channels on a WebSocket, by which the API server passes on a pod's exec, attach and portforward. For one
// thread that may block.
#pragma once

#include "kube/session.h"
#include "net/http_connection.h"

namespace berth::kube {

class Channels {
 public:
  struct Piece {
    int channel = 0;
    std::string data;
  };

  // `path` includes the query. Channel 255 of protocol 5 closes another, and ports are forwarded only by 4.
  static Result<Channels> Open(Session& session, const std::string& path, int protocol);

  // What has arrived next, without blocking. Fails once the connection has ended.
  Result<std::optional<Piece>> Take();
  Status Write(int channel, std::string_view data);
  [[nodiscard]] int fd() const { return peer_->stream().fd(); }

 private:
  explicit Channels(std::unique_ptr<net::HttpConnection> peer) : peer_(std::move(peer)), input_(peer_->TakeRest()) {}

  Status Send(int code, const std::string& payload);
  // Consumes one frame, and returns whether a whole one was there. Only a frame with data sets `piece`.
  Result<bool> TakeFrame(std::optional<Piece>& piece);

  std::unique_ptr<net::HttpConnection> peer_;
  std::string input_;
  int channel_ = 0;
};

}  // namespace berth::kube
