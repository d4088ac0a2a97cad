// A connection to a cluster: credentials that are kept fresh, an event loop and an HTTP client.
#pragma once

#include <memory>

#include "kube/config.h"
#include "net/http_client.h"

namespace berth::kube {

class Session {
 public:
  static Result<std::shared_ptr<Session>> Open(KubeConfig config);

  // Gives the request our credentials, and the server's address before its URL. It may run an exec plugin, and waits
  // for that.
  Status Sign(net::HttpRequest& request);
  // Call when the server has rejected the credentials, so that they are refreshed.
  void DistrustCredentials();

  [[nodiscard]] const KubeConfig& config() const { return config_; }
  EventLoop& loop() { return loop_; }
  net::HttpClient& http() { return *http_; }

 private:
  Status Refresh();
  Status RunPlugin(net::Transport& transport);

  KubeConfig config_;
  EventLoop loop_;
  std::unique_ptr<net::HttpClient> http_;
  std::shared_ptr<const net::Transport> transport_;
  std::string token_;
  Status refreshed_;
  Duration refreshed_at_{};
  Duration fresh_until_{};
};

}  // namespace berth::kube
