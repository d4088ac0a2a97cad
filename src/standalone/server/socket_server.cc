#include "standalone/server/socket_server.h"

#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/event_loop.h"
#include "base/log.h"
#include "document/json.h"
#include "document/limits.h"
#include "scheduler/answers.h"
#include "standalone/pod_edits.h"
#include "standalone/server/access.h"
#include "standalone/server/state_folder.h"

namespace berth::standalone {
namespace {

// So that one user cannot use up the server's descriptors or memory.
constexpr size_t kMaxConnectionsPerUser = 4096;
constexpr size_t kMaxBufferedPerUser = 2 * kMaxRequestBytes;

Message Refusal(const Error& error) { return {ToJson(WriteError(error))}; }

bool Writes(const Request& request) {
  return std::visit([]<class T>(const T& /*typed*/) { return requires { T::kWrites; }; }, request);
}

bool AddsWork(const Request& request) {
  return std::visit([]<class T>(const T& /*typed*/) { return requires { T::kAddsWork; }; }, request);
}

// Whether the reply describes this machine's GPUs, which are then read afresh first.
bool ShowsNodes(const Request& request) {
  if (const auto* get = std::get_if<GetRequest>(&request)) return get->selection.kind.ends_with("Node");
  return std::holds_alternative<TopRequest>(request) || std::holds_alternative<AdviseRequest>(request);
}

// A Job's pods are named after it.
void NoteChangedPods(const std::set<ObjectKey>& touched, const ObjectKey& job, std::set<ObjectKey>& pods) {
  const ObjectKey first{"Pod", job.ns, job.name + "-"};
  pods.insert(touched.lower_bound(first), touched.lower_bound({first.kind, first.ns, job.name + "."}));
}

}  // namespace

Status SocketServer::Run(const Fd& stop) {
  while (BERTH_TRY(Turn(stop.get()))) {
  }
  return {};
}

Status SocketServer::Drain() {
  is_draining_ = true;
  UpdatePause();
  int retry = 0;
  do {
    cluster_.EvictAll("the machine is shutting down");
  } while (!Reconcile() && reserve_.Release(retry++));
  while (cluster_.scheduler().engine().running_pods() > 0) BERTH_TRY(Turn(-1));
  return {};
}

void SocketServer::UpdatePause() {
  std::optional<LocalCluster::Pause> pause;
  if (is_draining_) {
    pause = {"ShuttingDown", "the machine is shutting down"};
  } else if (reserve_.IsDiskFull()) {
    pause = {"DiskFull", fmt::format("the disk is full under {}, so no job starts; free some room, as with `berth "
                                     "delete` or `berth checkpoint delete`",
                                     state_folder_)};
  } else if (!state_.fault().empty()) {
    pause = {"StoreMissing", state_.fault()};
  }
  if (pause != cluster_.pause()) LogWarning(pause ? pause->message : "jobs can start again");
  cluster_.SetPause(std::move(pause));
}

bool SocketServer::MakeRoomForRetry(int retry) {
  if (!reserve_.Release(retry)) return false;
  if (reserve_.LacksRoom()) UpdatePause();  // With room, that would fill the reserve again.
  return true;
}

Result<bool> SocketServer::Turn(int stop) {
  constexpr Seconds kQuiet(1);
  Time wake = std::min({cluster_.next_wake(), trim_at_, cluster_.pause() ? clock_.Now() + kQuiet : kFarFuture});
  const bool accepts = clock_.Now() >= accept_after_;
  if (!advisers_.is_idle()) wake = std::min(wake, clock_.Now() + scheduler::Advisers::kPollPeriod);
  if (!accepts) wake = std::min(wake, accept_after_);
  std::vector<pollfd> watched{{stop, POLLIN},
                              {accepts ? state_.listener() : -1, POLLIN},
                              {runner_.fd(), POLLIN},
                              {state_.fd(), POLLIN},
                              {cluster_.gateway_fd(), POLLIN},
                              {cluster_.inputs().fd(), POLLIN}};
  for (const Connection& connection : connections_) {
    watched.push_back({connection.closed ? -1 : connection.channel.fd(),
                       static_cast<std::int16_t>(connection.channel.has_output() ? POLLOUT : POLLIN)});
    wake = std::min(wake, connection.parked_until);
  }
  const int ready = poll(watched.data(), watched.size(), PollTimeout(clock_.Now(), wake));
  BERTH_TRY(state_.Check());
  if (watched[0].revents != 0) return false;
  UpdatePause();

  auto entry = watched.begin() + 6;
  for (Connection& connection : connections_) {
    if (entry->revents != 0) Serve(connection, entry->events == POLLIN);
    ++entry;
  }
  if (watched[1].revents != 0) Accept();
  if (watched[2].revents != 0 || watched[4].revents != 0 || watched[5].revents != 0 ||
      clock_.Now() >= cluster_.next_wake()) {
    for (int retry = 0; !Reconcile() && MakeRoomForRetry(retry);) ++retry;
  }
  AnswerParked();
  StepAdvisers();
  DropClosed();

  // Once requests pause, returns free memory to the system and purges ended jobs' environments from the disk.
  if (ready > 0) trim_at_ = clock_.Now() + kQuiet;
  if (clock_.Now() >= trim_at_) {
    if (!cluster_.pause()) store_.Tidy();  // On a full disk, the store keeps the room that its log has.
    malloc_trim(0);
    trim_at_ = kFarFuture;
  }
  return true;
}

void SocketServer::Accept() {
  while (true) {
    Fd socket(accept4(state_.listener(), nullptr, nullptr, SOCK_CLOEXEC));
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
      static_cast<void>(channel.Send(Refusal({refusal, ErrorCode::kUnavailable})));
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
  const bool owed_a_reply = connection.parked_until != kFarFuture || !connection.exec.empty() ||
                            connection.simulation || connection.awaits_advice;
  connection.closed = !message || owed_a_reply;
  if (connection.closed) return;
  if (const std::optional<Message>& whole = *message) return Handle(connection, *whole);
  size_t buffered = 0;
  for (const Connection& other : connections_) {
    if (other.caller.user.uid == connection.caller.user.uid) buffered += other.channel.buffered();
  }
  connection.closed = buffered > kMaxBufferedPerUser;
}

LocalBackend SocketServer::BackendFor(const Caller& caller) {
  return LocalBackend({store_, cluster_, runner_, clock_.Now(), caller});
}

void SocketServer::Handle(Connection& connection, const Message& message) {
  if (geteuid() != 0 && !connection.caller.is_admin) {
    return Reply(connection,
                 Fail("this server serves only {}; one that root starts serves every user", AccountOf(geteuid()).name));
  }
  const auto json = ParseLimitedJson(message.payload, kMaxValues);
  if (!json) return Reply(connection, json);
  // The dashboard runs as the server's own user, and impersonates the signed-in user through the "as" field.
  const auto visitor = connection.caller.is_admin ? ParseUser((*json)["as"].text()) : std::nullopt;
  const Caller caller = visitor ? Caller{*visitor, visitor->uid == geteuid()} : connection.caller;
  const Status admitted = caller.is_admin ? Status() : requests_.Admit(std::to_string(caller.user.uid), Uptime());
  const auto request = admitted.and_then([&] { return ReadRequest(*json); });
  if (!request) return Reply(connection, tl::unexpected(request.error()));
  std::visit([&](const auto& typed) { Answer({connection, caller, message.fds}, typed); }, *request);
}

void SocketServer::Answer(const Exchange& exchange, const Request& request) {
  if (ShowsNodes(request)) {
    cluster_.InspectMachine();
    static_cast<void>(Reconcile());
  }
  if (LocalBackend::Simulates(request)) {
    exchange.connection.simulation = request;
    exchange.connection.parked_for = exchange.caller;
    return;
  }
  Reply(exchange.connection, CarryOut(exchange, request));
}

void SocketServer::AttachInput(const Exchange& exchange, const std::string& job_uid) {
  if (store_.Get(CallerContextKey(job_uid)).value_or(Value())["input"].is_null()) return;
  cluster_.inputs().NoteHangUp(std::exchange(exchange.connection.input_of, job_uid));
  cluster_.inputs().Attach(job_uid, exchange.files.front(), clock_.Now());
}

Result<Value> SocketServer::CarryOut(const Exchange& exchange, const Request& request) {
  if (std::holds_alternative<RemoveCheckpointsRequest>(request) ||
      std::holds_alternative<RemoveWorkspaceRequest>(request))
    reserve_.MakeRoom();
  if (const auto& pause = cluster_.pause(); pause && AddsWork(request))
    return Fail(ErrorCode::kUnavailable, "nothing was stored: {}", pause->message);
  for (int retry = 0;; ++retry) {
    Result<Value> reply = BackendFor(exchange.caller).Call(request);
    if (reply && std::holds_alternative<SubmitJobRequest>(request) && !exchange.files.empty())
      AttachInput(exchange, (*reply)["uid"].text());
    const Status stored = Writes(request) ? Reconcile() : Status();
    if (stored) return reply;
    if (const std::string& job = exchange.connection.input_of; !store_.Get(CallerContextKey(job)))
      cluster_.inputs().Detach(job);
    if (AddsWork(request) || !MakeRoomForRetry(retry))  // The reserve is not for new work.
      return Fail(ErrorCode::kUnavailable, "nothing was stored: {}", stored.error().message);
  }
}

void SocketServer::Answer(const Exchange& exchange, const WatchRequest& request) {
  Connection& connection = exchange.connection;
  const ObjectKey key = BackendFor(exchange.caller).Resolve(request.key);
  if (const auto job = exchange.files.empty() ? std::nullopt : store_.Get(key);
      job && !HasFinished(*job) && UidOf(*job) == request.uid && SubmitterUid(*job) == exchange.caller.user.uid)
    AttachInput(exchange, request.uid);
  if (std::exchange(connection.watched, key) != key) {
    connection.watched_changed = true;
    connection.changed_pods.reset();
  }
  connection.parked = request;
  connection.parked_for = exchange.caller;
  connection.parked_until = clock_.Now() + std::clamp<Duration>(request.patience, Duration(0), Seconds(60));
}

void SocketServer::Answer(const Exchange& exchange, const LogRequest& request) {
  ReplyWithFile(exchange.connection, BackendFor(exchange.caller).OpenLog(request));
}

void SocketServer::Answer(const Exchange& exchange, const ReachNotebookRequest& request) {
  ReplyWithFile(exchange.connection, BackendFor(exchange.caller).ReachNotebook(request));
}

void SocketServer::Answer(const Exchange& exchange, const SignInRequest& request) {
  Reply(exchange.connection, BackendFor(exchange.caller).CreateLoginLink(request, sign_in_));
}

void SocketServer::Answer(const Exchange& exchange, const ExecRequest& request) {
  const auto id = BackendFor(exchange.caller).StartExec(request, exchange.files);
  if (!id) return Reply(exchange.connection, tl::unexpected(id.error()));
  exchange.connection.exec = *id;
}

void SocketServer::StepAdvisers() {
  advisers_.Deliver();
  for (Connection& connection : connections_) {
    if (!connection.simulation || connection.closed || advisers_.is_full()) continue;
    auto work = BackendFor(connection.parked_for).Prepare(*std::exchange(connection.simulation, std::nullopt));
    if (!work) {
      Reply(connection, tl::unexpected(work.error()));
      continue;
    }
    connection.awaits_advice = true;
    advisers_.Start(std::move(*work), [this, &connection](Value reply) {
      connection.awaits_advice = false;
      if (!connection.closed) Reply(connection, std::move(reply));
    });
  }
}

void SocketServer::ReplyWithFile(Connection& connection, Result<Fd> file) {
  if (!file) return Reply(connection, tl::unexpected(file.error()));
  Reply(connection, Value::Map(), std::move(*file));
}

Status SocketServer::Reconcile() {
  Status status = cluster_.Reconcile();
  const std::string failure = status ? "" : status.error().message;
  if (std::exchange(last_failure_, failure) != failure) {
    if (status) {
      LogInfo("the store can be written again");
    } else {
      LogWarning("cannot write the store, so no job starts until it can: " + failure);
    }
  }
  return status;
}

void SocketServer::AnswerParked() {
  const std::set<ObjectKey> touched = cluster_.TakeTouched();
  const std::map<std::string, int> ended = runner_.TakeExecResults();
  for (Connection& connection : connections_) {
    if (connection.closed) continue;
    connection.watched_changed |= connection.watched && touched.contains(*connection.watched);
    if (connection.changed_pods) NoteChangedPods(touched, *connection.watched, *connection.changed_pods);
    if (const auto result = ended.find(connection.exec); result != ended.end()) {
      connection.exec.clear();
      Reply(connection, Value::Map({{"exitCode", result->second}}));
    } else if (connection.parked_until != kFarFuture &&
               (connection.watched_changed || clock_.Now() >= connection.parked_until)) {
      connection.watched_changed = false;
      connection.parked_until = kFarFuture;
      Reply(connection, BackendFor(connection.parked_for).Snapshot(connection.parked, connection.changed_pods));
      connection.changed_pods.reset();
      if (connection.parked.only_changed_pods) connection.changed_pods.emplace();
    }
  }
  if (notices_.Step(touched, ended)) static_cast<void>(Reconcile());
}

void SocketServer::DropClosed() {
  connections_.remove_if([&](const Connection& connection) {
    if (!connection.closed || connection.awaits_advice) return false;
    if (!connection.exec.empty()) runner_.Stop(connection.exec, runtime::StopManner::kKill);
    cluster_.inputs().NoteHangUp(connection.input_of);
    --connections_by_user_[connection.caller.user.uid];
    return true;
  });
}

void SocketServer::Reply(Connection& connection, Result<Value> reply, Fd file) {
  // A failed store read returns nothing and is reported only by Commit(); it must not pass for an empty result.
  if (const Status read = store_.Commit(); !read) reply = Fail(ErrorCode::kUnavailable, "{}", read.error().message);
  if (const auto& pause = cluster_.pause(); pause && reply) reply->At(kServerFault) = pause->message;
  Message message = reply ? Message{ToJson(*reply)} : Refusal(reply.error());
  if (file) message.fds.push_back(std::move(file));
  connection.closed = !connection.channel.Send(std::move(message));
}

}  // namespace berth::standalone
