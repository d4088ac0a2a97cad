#include "client/watch.h"

#include <poll.h>

#include <cassert>

namespace berth {

Watch::Watch(std::string state_folder, const ObjectKey& key, const std::string& uid, Pods pods)
    : state_folder_(std::move(state_folder)),
      request_(Value::Map({{"op", "watch"}, {"pods", pods == Pods::kInclude}, {"patienceMs", 2000}})) {
  MoveTo(key, uid);
}

void Watch::MoveTo(const ObjectKey& key, const std::string& uid) {
  assert(!asked_);
  request_.At("kind") = key.kind;
  request_.At("namespace") = key.ns;
  request_.At("name") = key.name;
  request_.At("uid") = uid;
}

Result<std::optional<Reply>> Watch::Ask(Duration timeout, int other_fd) {
  Client& client = client_ ? *client_ : client_.emplace(BERTH_TRY(Client::Connect(state_folder_)));
  if (!std::exchange(asked_, true)) BERTH_TRY(client.Send(request_));
  return client.Receive(static_cast<int>(timeout.count()), other_fd);
}

Result<std::optional<Sighting>> Watch::Next(Duration timeout, int other_fd) {
  constexpr Duration kReconnectPause(100);
  auto answer = Ask(timeout, other_fd);
  if (!answer) {
    if (!std::exchange(server_is_away_, true))
      fmt::print(stderr, "berth: the server has gone; jobs run on, and this waits for it to return\n");
    client_.reset();
    asked_ = false;
    pollfd other{.fd = other_fd, .events = POLLIN};
    poll(&other, 1, static_cast<int>(std::min(timeout, kReconnectPause).count()));
    return std::nullopt;
  }
  std::optional<Reply>& reply = *answer;
  if (!reply) return std::nullopt;
  asked_ = server_is_away_ = false;
  Value body = BERTH_TRY(std::move(*reply).Accepted());
  if (request_["uid"].text().empty()) request_.At("uid") = UidOf(body["object"]);
  return Sighting{std::move(body.At("object")), std::move(body.At("pods").items())};
}

Result<Sighting> Watch::Next() {
  while (true) {
    if (auto sighting = BERTH_TRY(Next(Seconds(60)))) return std::move(*sighting);
  }
}

}  // namespace berth
