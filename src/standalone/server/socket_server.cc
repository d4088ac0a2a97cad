#include "standalone/server/socket_server.h"

#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/event_loop.h"
#include "base/log.h"
#include "document/json.h"
#include "document/limits.h"
#include "standalone/server/access.h"
#include "standalone/server/state_folder.h"

namespace berth::standalone {
namespace {

// So that one user cannot use up the server's descriptors or memory.
constexpr size_t kMaxConnectionsPerUser = 4096;
constexpr size_t kMaxBufferedPerUser = 2 * kMaxRequestBytes;

Message Refusal(const std::string& why) { return {ToJson(Value::Map({{"error", why}}))}; }

}  // namespace

void SocketServer::Run(const Fd& stop) {
  constexpr Seconds kQuiet(1);
  Time trim_at = kFarFuture;
  while (true) {
    Time wake = std::min(cluster_.next_wake(), trim_at);
    const bool accepts = clock_.Now() >= accept_after_;
    if (!accepts) wake = std::min(wake, accept_after_);
    std::vector<pollfd> watched{{stop.get(), POLLIN}, {accepts ? listener_.get() : -1, POLLIN}, {runner_.fd(), POLLIN}};
    for (const Connection& connection : connections_) {
      watched.push_back(
          {connection.channel.fd(), static_cast<std::int16_t>(connection.channel.has_output() ? POLLOUT : POLLIN)});
      wake = std::min(wake, connection.parked_until);
    }
    const int ready = poll(watched.data(), watched.size(), PollTimeout(clock_.Now(), wake));
    if (watched[0].revents != 0) return;

    auto entry = watched.begin() + 3;
    for (Connection& connection : connections_) {
      if (entry->revents != 0) Serve(connection, entry->events == POLLIN);
      ++entry;
    }
    if (watched[1].revents != 0) Accept();
    if (watched[2].revents != 0 || clock_.Now() >= cluster_.next_wake()) static_cast<void>(Reconcile());
    AnswerParked();
    DropClosed();

    // After a burst, memory goes back to the system, and the environments of ended jobs leave the disk.
    if (ready > 0) trim_at = clock_.Now() + kQuiet;
    if (clock_.Now() >= trim_at) {
      store_.Tidy();
      malloc_trim(0);
      trim_at = kFarFuture;
    }
  }
}

void SocketServer::Accept() {
  while (true) {
    Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) {
      if (errno == EMFILE || errno == ENFILE) accept_after_ = clock_.Now() + Duration(100);
      return;
    }
    Channel channel(std::move(socket), kMaxRequestBytes);
    const auto user = channel.Peer();
    if (!user) continue;
    if (connections_by_user_[user->uid] >= kMaxConnectionsPerUser) {
      const std::string refusal = fmt::format(
          "you have {} connections to the server, which is the limit; end some commands, or use `run --detach`",
          kMaxConnectionsPerUser);
      static_cast<void>(channel.Send(Refusal(refusal)));
      continue;
    }
    ++connections_by_user_[user->uid];
    connections_.push_back({std::move(channel), {*user, user->uid == geteuid()}});
  }
}

void SocketServer::Serve(Connection& connection, bool readable) {
  if (!readable) {
    connection.closed = !connection.channel.Flush();
    return;
  }
  const auto message = connection.channel.Receive();
  const bool owed_a_reply = connection.parked_until != kFarFuture || !connection.exec.empty();
  connection.closed = !message || owed_a_reply;
  if (connection.closed) return;
  if (const std::optional<Message>& whole = *message) return Handle(connection, *whole);
  size_t buffered = 0;
  for (const Connection& other : connections_) {
    if (other.caller.user.uid == connection.caller.user.uid) buffered += other.channel.buffered();
  }
  connection.closed = buffered > kMaxBufferedPerUser;
}

Call SocketServer::CallOf(const Connection& connection, const Value& request) {
  // The dashboard runs as the server's own user, and asks in the name of whoever has signed in.
  const auto visitor = connection.caller.is_admin ? ParseUser(request["as"].text()) : std::nullopt;
  return {store_,
          cluster_,
          runner_,
          clock_.Now(),
          visitor ? Caller{*visitor, visitor->uid == geteuid()} : connection.caller,
          request};
}

void SocketServer::Handle(Connection& connection, const Message& message) {
  static const std::map<std::string, Result<Value> (*)(const Call&)> kChanges{{"apply", Apply},
                                                                              {"submit", Submit},
                                                                              {"delete", Delete},
                                                                              {"label", Label},
                                                                              {"submitPipeline", SubmitPipeline},
                                                                              {"retryPipeline", RetryPipeline},
                                                                              {"submitNotebook", SubmitNotebook},
                                                                              {"switchNotebook", SwitchNotebook}};
  if (geteuid() != 0 && !connection.caller.is_admin) {
    return Reply(connection,
                 Fail("this server serves only {}; one that root starts serves every user", AccountOf(geteuid()).name));
  }
  const auto request = ParseLimitedJson(message.payload, kMaxValues);
  if (!request) return Reply(connection, request);
  const Call call = CallOf(connection, *request);
  const std::string& op = call.request["op"].text();
  if (const Status admitted =
          call.caller.is_admin ? Status() : requests_.Admit(std::to_string(call.caller.user.uid), Uptime());
      !admitted)
    return Reply(connection, tl::unexpected(admitted.error()));

  if (const auto change = kChanges.find(op); change != kChanges.end())
    return Reply(connection, Change(call, change->second));
  if (op == "top" || op == "advise" || (op == "get" && call.request["kind"].text().ends_with("Node"))) {
    cluster_.InspectMachine();
    static_cast<void>(Reconcile());
  }
  if (op == "top") return Reply(connection, Top(call));
  if (Contains({"use", "jobUse", "usage"}, op)) return Reply(connection, DescribeUsage(call));
  if (op == "metrics") return Reply(connection, Value::Map({{"text", cluster_.Metrics()}}));
  if (op == "get") return Reply(connection, Get(call));
  if (op == "advise") return Reply(connection, Advise(call));
  if (op == "history") return Reply(connection, ExportHistory(call));
  if (op == "cluster") return Reply(connection, ExportCluster(call));
  if (op == "offerNotebooks") return Reply(connection, OfferNotebooks(call));
  if (op == "removeWorkspace") return Reply(connection, RemoveWorkspace(call));
  if (op == "signIn") return Reply(connection, CreateLoginLink(call, sign_in_));
  if (op == "log" || op == "reachNotebook") {
    auto file = op == "log" ? OpenLog(call) : ReachNotebook(call);
    return file ? Reply(connection, Value::Map(), std::move(*file)) : Reply(connection, tl::unexpected(file.error()));
  }
  if (op == "exec") {
    const auto id = StartExec(call, message.fds);
    if (!id) return Reply(connection, tl::unexpected(id.error()));
    connection.exec = *id;
  } else if (op == "watch") {
    constexpr std::int64_t kLongestMilliseconds = 60'000;
    const ObjectKey key = RequestedKey(call.request);
    connection.watched_changed |= std::exchange(connection.watched, key) != key;
    connection.parked = call.request;
    connection.parked_until =
        call.now + Duration(std::clamp<std::int64_t>(call.request["patienceMs"].AsInt(), 0, kLongestMilliseconds));
  } else {
    Reply(connection,
          Fail("the server does not know the request {}; restart it with this version of berth", Quoted(op)));
  }
}

Result<Value> SocketServer::Change(const Call& call, Result<Value> (*change)(const Call&)) {
  Result<Value> reply = change(call);
  if (const Status settled = Reconcile(); !settled) return Fail("nothing was stored: {}", settled.error().message);
  return reply;
}

Status SocketServer::Reconcile() {
  Status status = cluster_.Reconcile();
  const std::string failure = status ? "" : status.error().message;
  if (std::exchange(last_failure_, failure) != failure) {
    status ? LogInfo("the store can be written again")
           : LogWarning("cannot write the store, so no job starts until it can: " + failure);
  }
  return status;
}

void SocketServer::AnswerParked() {
  const std::set<ObjectKey> touched = cluster_.TakeTouched();
  const std::map<std::string, int> ended = runner_.TakeExecResults();
  for (Connection& connection : connections_) {
    if (connection.closed) continue;
    connection.watched_changed |= connection.watched && touched.contains(*connection.watched);
    if (const auto result = ended.find(connection.exec); result != ended.end()) {
      connection.exec.clear();
      Reply(connection, Value::Map({{"exitCode", result->second}}));
    } else if (connection.parked_until != kFarFuture &&
               (connection.watched_changed || clock_.Now() >= connection.parked_until)) {
      connection.watched_changed = false;
      connection.parked_until = kFarFuture;
      Reply(connection, Snapshot(CallOf(connection, connection.parked)));
    }
  }
}

void SocketServer::DropClosed() {
  connections_.remove_if([&](const Connection& connection) {
    if (!connection.closed) return false;
    if (!connection.exec.empty()) runner_.Stop(connection.exec, runtime::StopManner::kKill);
    --connections_by_user_[connection.caller.user.uid];
    return true;
  });
}

void SocketServer::Reply(Connection& connection, Result<Value> reply, Fd file) {
  // A read that failed gave nothing, which must not pass for an answer.
  if (const Status read = store_.Commit(); !read) reply = tl::unexpected(read.error());
  Message message = reply ? Message{ToJson(*reply)} : Refusal(reply.error().message);
  if (file) message.fds.push_back(std::move(file));
  connection.closed = !connection.channel.Send(std::move(message));
}

}  // namespace berth::standalone
