// Answers clients on the Unix socket, on one thread, and keeps the cluster settled in between.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "base/channel.h"
#include "net/rate_limit.h"
#include "standalone/server/api.h"
#include "standalone/server/serve.h"

namespace berth::standalone {

class SocketServer {
 public:
  SocketServer(Fd listener, store::Store& store, LocalCluster& cluster, runtime::ProcessRunner& runner,
               const Clock& clock, SignIn sign_in)
      : listener_(std::move(listener)),
        store_(store),
        cluster_(cluster),
        runner_(runner),
        clock_(clock),
        sign_in_(std::move(sign_in)) {}

  // Until `stop` is readable.
  void Run(const Fd& stop);

 private:
  struct Connection {
    Channel channel;
    Caller caller;
    bool closed = false;

    // A "watch" request is answered at once the first time, and after that when its object changes or time is up.
    std::optional<ObjectKey> watched;
    bool watched_changed = false;
    Value parked;
    Time parked_until = kFarFuture;

    std::string exec;  // The command whose end it waits for.
  };

  void Accept();
  void Serve(Connection& connection, bool readable);
  void Handle(Connection& connection, const Message& message);
  Result<Value> Change(const Call& call, Result<Value> (*change)(const Call&));
  void AnswerParked();
  void DropClosed();
  Status Reconcile();
  Call CallOf(const Connection& connection, const Value& request);
  void Reply(Connection& connection, Result<Value> reply, Fd file = {});

  Fd listener_;
  store::Store& store_;
  LocalCluster& cluster_;
  runtime::ProcessRunner& runner_;
  const Clock& clock_;
  SignIn sign_in_;
  std::list<Connection> connections_;
  std::map<uid_t, size_t> connections_by_user_;
  net::RateLimit requests_{500, 20'000};  // Of each user but the server's own.
  Time accept_after_{};
  std::string last_failure_;
};

}  // namespace berth::standalone
