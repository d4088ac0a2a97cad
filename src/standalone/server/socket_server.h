// Answers clients on the Unix socket, on one thread, and reconciles the cluster between requests.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "base/channel.h"
#include "net/rate_limit.h"
#include "scheduler/advisers.h"
#include "standalone/server/disk_reserve.h"
#include "standalone/server/local_backend.h"
#include "standalone/server/notice_sender.h"
#include "standalone/server/serve.h"
#include "standalone/server/state_watch.h"

namespace berth::standalone {

class SocketServer {
 public:
  struct Parts {
    std::string state_folder;
    StateWatch& state;
    DiskReserve& reserve;
    store::Store& store;
    LocalCluster& cluster;
    runtime::ProcessRunner& runner;
    const Clock& clock;
    SignIn sign_in;
  };

  explicit SocketServer(Parts parts)
      : state_folder_(std::move(parts.state_folder)),
        state_(parts.state),
        reserve_(parts.reserve),
        store_(parts.store),
        cluster_(parts.cluster),
        runner_(parts.runner),
        clock_(parts.clock),
        sign_in_(std::move(parts.sign_in)) {}

  // Serves until `stop` is readable. Fails if the state folder is no longer this server's.
  Status Run(const Fd& stop);
  // Evicts every pod, so that it can save its work, and serves until all have ended. Nothing new is started.
  Status Drain();

 private:
  struct Connection {
    Channel channel;
    Caller caller;
    bool closed = false;

    // A WatchRequest is answered at once the first time, and after that when its object changes or time is up.
    std::optional<ObjectKey> watched;
    bool watched_changed = false;
    std::optional<std::set<ObjectKey>> changed_pods;  // Since the last reply; see WatchRequest::only_changed_pods.
    WatchRequest parked;
    Caller parked_for;
    Time parked_until = kFarFuture;

    std::optional<Request> simulation;  // Until an adviser is free. It is asked as `parked_for`.
    bool awaits_advice = false;         // An adviser refers to the connection, so it stays.
    std::string exec;                   // The id of the `exec` command that the client is waiting for.
    std::string input_of;               // The uid of the Job that has this client's standard input.
  };

  struct Exchange {
    Connection& connection;
    Caller caller;
    const std::vector<Fd>& files;  // The descriptors passed with the request.
  };

  // Waits for one round of events, and handles it. Returns false once `stop` is readable.
  Result<bool> Turn(int stop);
  void UpdatePause();
  // Frees a part of the reserve after a failed write. Returns false if none is left.
  bool MakeRoomForRetry(int retry);
  void Accept();
  void Serve(Connection& connection, bool readable);
  void Handle(Connection& connection, const Message& message);
  void Answer(const Exchange& exchange, const Request& request);
  void Answer(const Exchange& exchange, const WatchRequest& request);
  void Answer(const Exchange& exchange, const LogRequest& request);
  void Answer(const Exchange& exchange, const ExecRequest& request);
  void Answer(const Exchange& exchange, const ReachNotebookRequest& request);
  void Answer(const Exchange& exchange, const SignInRequest& request);
  void StepAdvisers();
  void AnswerParked();
  void DropClosed();
  // Takes the descriptor that came with the request as the standard input of a Job of `berth run`.
  void AttachInput(const Exchange& exchange, const std::string& job_uid);
  Result<Value> CarryOut(const Exchange& exchange, const Request& request);
  Status Reconcile();
  LocalBackend BackendFor(const Caller& caller);
  void ReplyWithFile(Connection& connection, Result<Fd> file);
  void Reply(Connection& connection, Result<Value> reply, Fd file = {});

  std::string state_folder_;
  StateWatch& state_;
  DiskReserve& reserve_;
  store::Store& store_;
  LocalCluster& cluster_;
  runtime::ProcessRunner& runner_;
  const Clock& clock_;
  SignIn sign_in_;
  std::list<Connection> connections_;
  scheduler::Advisers advisers_;
  NoticeSender notices_{store_, cluster_, runner_};
  std::map<uid_t, size_t> connections_by_user_;
  net::RateLimit requests_{500, 20'000};  // Limits the requests of each user but the server's own.
  Time accept_after_{};
  Time trim_at_ = kFarFuture;
  bool is_draining_ = false;
  std::string last_failure_;
};

}  // namespace berth::standalone
