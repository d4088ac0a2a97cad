// A connection to a back end: to `berth serve` over its socket, or to a Kubernetes cluster.
#pragma once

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
  std::string visitor;                   // "UID:GID" of the user for whom the server's own user asks, or "".
};

Result<Address> AddressOfCluster(const std::string& kubeconfig, const std::string& context);
// That of `state_folder`, or if that is empty of BERTH_STATE; or else the first server that runs in a default folder
// (the user's own, then root's, each real before simulated); or else the cluster of the default kubeconfig.
Result<Address> FindAddress(const std::string& state_folder);

struct Reply {
  Value body;
  std::vector<Fd> files;

  // The body, or the server's refusal.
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

  // The rest need a server on this machine.
  Result<Value> CallServer(const SocketRequest& request);
  Result<Fd> CallForFile(const SocketRequest& request);
  Status Send(const SocketRequest& request, std::vector<Fd> files = {});
  // Nothing if `timeout_ms` passes (-1 for never) or `other_fd` becomes readable first. Fails if the server has gone.
  Result<std::optional<Reply>> Receive(int timeout_ms, int other_fd = -1);
  [[nodiscard]] int fd() const { return channel_->fd(); }

 private:
  Client(Address address, std::optional<Channel> channel)
      : address_(std::move(address)), channel_(std::move(channel)) {}
  Result<Reply> Exchange(const SocketRequest& request);

  Address address_;
  std::optional<Channel> channel_;
};

}  // namespace berth::client
