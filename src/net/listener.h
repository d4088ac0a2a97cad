// Accepts connections, and serves each on a thread of its own. So a handler may block on the server, a cluster or a
// notebook.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "net/byte_stream.h"

namespace berth::net {

class Listener {
 public:
  static constexpr size_t kMaxConnections = 1024;

  // What a handler says of its connection. At the limit, the untrusted one with the oldest last request is closed.
  struct Activity {
    std::atomic<bool> trusted = false;
    std::atomic<Duration> last_request{};  // An Uptime(). Zero before the first request.
  };
  using Handler = std::function<void(std::unique_ptr<ByteStream>, Activity&)>;

  // `address` is HOST:PORT, where an empty host means all interfaces. Empty file names mean no TLS. The certificate
  // and key are reloaded when they change.
  static Result<std::unique_ptr<Listener>> Open(const std::string& address, std::string certificate_file,
                                                std::string key_file);
  // Closes all connections, and waits for their handlers.
  ~Listener();

  void Start(Handler handler, size_t max_connections = kMaxConnections);
  // Sets the TLS certificate for connections accepted from now on.
  void SetIdentity(std::shared_ptr<TlsIdentity> identity);
  [[nodiscard]] int port() const { return port_; }

 private:
  struct Connection : Activity {
    Fd socket;  // A duplicate descriptor, so that the connection can be shut down at any time.
  };

  Status Bind(const std::string& host, int port);
  void Accept();
  void Admit(Fd socket);

  std::vector<Fd> sockets_;
  int port_ = 0;
  std::string certificate_file_;
  std::string key_file_;
  std::shared_ptr<TlsIdentity> identity_;
  Duration identity_read_at_{};
  Handler handler_;
  size_t max_connections_ = 0;
  Fd stop_;
  std::thread acceptor_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::list<Connection> connections_;
};

}  // namespace berth::net
