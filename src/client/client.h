// A connection to a server on this machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/channel.h"
#include "base/clock.h"
#include "document/value.h"

namespace berth {

struct Reply {
  Value body;
  std::vector<Fd> files;

  // The body, or the server's refusal.
  Result<Value> Accepted() &&;
};

class Client {
 public:
  // To the server of `state_folder`, or if that is empty of BERTH_STATE, or else to the first that runs in a default
  // folder: the user's own, then root's, each real before simulated.
  static Result<Client> Connect(const std::string& state_folder);

  [[nodiscard]] const std::string& state_folder() const { return state_folder_; }

  // Sends the request and waits for the reply.
  Result<Value> Call(const Value& request);
  Result<Fd> CallForFile(const Value& request);

  Status Send(const Value& request, std::vector<Fd> files = {});
  // Nothing if `timeout_ms` passes (-1 for never) or `other_fd` becomes readable first. Fails if the server has gone.
  Result<std::optional<Reply>> Receive(int timeout_ms, int other_fd = -1);
  [[nodiscard]] int fd() const { return channel_.fd(); }

 private:
  Client(std::string state_folder, Channel channel)
      : state_folder_(std::move(state_folder)), channel_(std::move(channel)) {}

  static Result<Client> Open(const std::string& state_folder);
  Result<Reply> Exchange(const Value& request);

  std::string state_folder_;
  Channel channel_;
};

}  // namespace berth
