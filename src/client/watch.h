// Follows one object, through restarts of the server or the cluster.
#pragma once

#include <optional>
#include <string>

#include "api/object.h"
#include "client/client.h"

namespace berth::client {

struct WatchEvent {
  Value object;             // Null once the object is deleted.
  std::vector<Value> pods;  // The object's pods, or a pipeline run's steps.
};

class Watch {
 public:
  // For kChanged, see WatchRequest::only_changed_pods.
  enum class Pods : std::uint8_t { kLeaveOut, kInclude, kChanged };

  // With an empty `uid`, the object must exist at the start, and the watch then follows that object's uid.
  Watch(Address address, const ObjectKey& key, const std::string& uid, Pods pods);

  // The first call gives the object as it is. Later ones give it when it or one of its pods has changed, and at
  // least every few seconds. Nothing if `timeout` passes or `other_fd` becomes readable first.
  Result<std::optional<WatchEvent>> Next(Duration timeout, int other_fd = -1);
  Result<WatchEvent> Next();

  // Has each new connection to a server carry this descriptor, as the Job's standard input.
  void CarryInput(int input) { input_ = input; }

  // Readable when the server has answered; -1 if there is no connection to one.
  [[nodiscard]] int fd() const { return client_ ? client_->fd() : -1; }

  // Switches the watch to another object, on the same connection. The last Next() must have returned an event.
  void MoveTo(const ObjectKey& key, const std::string& uid);

 private:
  Result<std::optional<Reply>> Ask(Duration timeout, int other_fd);
  Result<std::optional<Reply>> Look(Duration timeout, int other_fd);

  Address address_;
  WatchRequest request_;
  std::optional<Client> client_;
  int input_ = -1;
  bool asked_ = false;
  bool server_is_away_ = false;
  Time next_look_;  // When to poll a cluster next. The interval grows while nothing changes.
  Duration between_looks_{};
  std::string last_look_;
};

}  // namespace berth::client
