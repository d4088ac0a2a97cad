#include "client/watch.h"

#include <poll.h>

#include <cassert>

#include "api/socket.h"
#include "client/cluster/kube_backend.h"
#include "document/json.h"

namespace berth::client {

Watch::Watch(Address address, const ObjectKey& key, const std::string& uid, Pods pods)
    : address_(std::move(address)),
      request_{.pods = pods != Pods::kLeaveOut, .patience = Seconds(2), .only_changed_pods = pods == Pods::kChanged} {
  MoveTo(key, uid);
}

void Watch::MoveTo(const ObjectKey& key, const std::string& uid) {
  assert(!asked_);
  request_.key = key;
  request_.uid = uid;
  next_look_ = {};
}

Result<std::optional<Reply>> Watch::Look(Duration timeout, int other_fd) {
  const Duration left = std::max(next_look_ - SystemClock().Now(), Duration(0));
  pollfd other{.fd = other_fd, .events = POLLIN};
  if (poll(&other, 1, static_cast<int>(std::min(timeout, left).count())) > 0 || left > timeout) return std::nullopt;
  auto seen = address_.cluster->Look(request_);
  if (!seen) return Reply{WriteError(seen.error())};
  const std::string text = ToJson(seen->value_or(Value()));
  between_looks_ =
      std::exchange(last_look_, text) == text ? std::min<Duration>(between_looks_ * 5 / 4, Seconds(2)) : Duration(200);
  next_look_ = SystemClock().Now() + between_looks_;
  if (!*seen) return Fail("the cluster cannot be reached");
  return Reply{std::move(**seen)};
}

Result<std::optional<Reply>> Watch::Ask(Duration timeout, int other_fd) {
  std::vector<Fd> files;
  if (!client_ && input_ >= 0) files.push_back(Duplicate(input_));
  Client& client = client_ ? *client_ : client_.emplace(BERTH_TRY(Client::Connect(address_)));
  if (!std::exchange(asked_, true)) BERTH_TRY(client.Send(request_, std::move(files)));
  return client.Receive(static_cast<int>(timeout.count()), other_fd);
}

Result<std::optional<WatchEvent>> Watch::Next(Duration timeout, int other_fd) {
  constexpr Duration kReconnectPause(100);
  auto answer = address_.cluster ? Look(timeout, other_fd) : Ask(timeout, other_fd);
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
  if (request_.uid.empty()) request_.uid = UidOf(body["object"]);
  return WatchEvent{std::move(body.At("object")), std::move(body.At("pods").items())};
}

Result<WatchEvent> Watch::Next() {
  while (true) {
    if (auto event = BERTH_TRY(Next(Seconds(60)))) return std::move(*event);
  }
}

}  // namespace berth::client
