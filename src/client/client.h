// A connection to a back end: to `berth serve` over its socket, or to a Kubernetes cluster.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/requests.h"
#include "base/channel.h"

namespace berth::client {

class KubeBackend;

struct Address {
  std::string state_folder;
  std::shared_ptr<KubeBackend> cluster;  // Set in place of `state_folder`.
  std::string visitor;                   // "UID:GID" of the user whom the server's own user impersonates, or "".
  std::function<void(const std::string&)> on_fault;  // Takes the kServerFault of each reply that has one.
};

Result<Address> AddressOfCluster(const std::string& kubeconfig, const std::string& context);
// The address of `state_folder`, or if that is empty of BERTH_STATE; else the first server running in a default folder
// (the user's own, then root's, each real before simulated); else the cluster of the default kubeconfig.
Result<Address> FindAddress(const std::string& state_folder);

struct Reply {
  Value body;
  std::vector<Fd> files;

  // The reply's body, or an error if the server refused the request.
  Result<Value> Accepted() &&;
};

class Client {
 public:
  static Result<Client> Connect(const Address& address);

  [[nodiscard]] const Address& address() const { return address_; }

  // Sends the request and waits for the reply.
  Result<Value> Call(const Request& request);
  // Objects with their live status.
  Result<std::vector<Value>> Get(Selection selection);
  Result<Value> GetOne(const ObjectKey& key);

  // The methods below work only with `berth serve`, not with a cluster.
  Result<Value> CallServer(const SocketRequest& request);
  Result<Fd> CallForFile(const SocketRequest& request);
  Status Send(const SocketRequest& request, std::vector<Fd> files = {});
  // The next reply; nothing if `timeout_ms` passes (-1: never) or `other_fd` is readable first. Fails on disconnect.
  Result<std::optional<Reply>> Receive(int timeout_ms, int other_fd = -1);
  Result<Reply> Exchange(const SocketRequest& request, std::vector<Fd> files = {});
  // Whether the server has closed the connection. It may still have carried out the last request.
  [[nodiscard]] bool is_disconnected() const { return is_disconnected_; }
  [[nodiscard]] int fd() const { return channel_->fd(); }

 private:
  Client(Address address, std::optional<Channel> channel)
      : address_(std::move(address)), channel_(std::move(channel)) {}

  Address address_;
  std::optional<Channel> channel_;
  bool is_disconnected_ = false;
};

}  // namespace berth::client
