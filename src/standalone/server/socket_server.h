// Answers clients on the Unix socket, on one thread, and reconciles the cluster between requests.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "base/channel.h"
#include "net/rate_limit.h"
#include "standalone/server/local_backend.h"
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

  // Serves until `stop` is readable.
  void Run(const Fd& stop);

 private:
  struct Connection {
    Channel channel;
    Caller caller;
    bool closed = false;

    // A WatchRequest is answered at once the first time, and after that when its object changes or time is up.
    std::optional<ObjectKey> watched;
    bool watched_changed = false;
    WatchRequest parked;
    Caller parked_for;
    Time parked_until = kFarFuture;

    std::string exec;  // The id of the `exec` command that the client is waiting for.
  };

  struct Exchange {
    Connection& connection;
    Caller caller;
    const std::vector<Fd>& files;  // The descriptors passed with the request.
  };

  void Accept();
  void Serve(Connection& connection, bool readable);
  void Handle(Connection& connection, const Message& message);
  void Answer(const Exchange& exchange, const Request& request);
  void Answer(const Exchange& exchange, const WatchRequest& request);
  void Answer(const Exchange& exchange, const LogRequest& request);
  void Answer(const Exchange& exchange, const ExecRequest& request);
  void Answer(const Exchange& exchange, const ReachNotebookRequest& request);
  void Answer(const Exchange& exchange, const SignInRequest& request);
  void AnswerParked();
  void DropClosed();
  Status Reconcile();
  LocalBackend BackendFor(const Caller& caller);
  void ReplyWithFile(Connection& connection, Result<Fd> file);
  void Reply(Connection& connection, Result<Value> reply, Fd file = {});

  Fd listener_;
  store::Store& store_;
  LocalCluster& cluster_;
  runtime::ProcessRunner& runner_;
  const Clock& clock_;
  SignIn sign_in_;
  std::list<Connection> connections_;
  std::map<uid_t, size_t> connections_by_user_;
  net::RateLimit requests_{500, 20'000};  // Limits the requests of each user but the server's own.
  Time accept_after_{};
  std::string last_failure_;
};

}  // namespace berth::standalone
