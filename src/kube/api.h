// Requests to the API server. Each Api has a queue of its own, so that slow work holds up no other, and backs off
// as a whole when the server says 429. Destroying it ends its requests and its timers, without calling back.
#pragma once

#include <deque>
#include <functional>
#include <limits>

#include "document/value.h"
#include "kube/session.h"

namespace berth::kube {

inline constexpr const char* kMergePatch = "application/merge-patch+json";
inline constexpr const char* kStrategicPatch = "application/strategic-merge-patch+json";

struct ApiCall {
  std::string method = "GET";
  std::string path;  // With its query.
  std::string body;
  const char* content_type = "application/json";
  const char* accept = "application/json";
  bool insists = true;  // Whether to try again after a 429, which to an eviction means "no".
  Duration timeout = Seconds(60);
  std::function<bool(std::string_view)> on_data;  // As in HttpRequest. Such a call does not queue.
};

ApiCall Writing(std::string method, std::string path, const Value& body);
ApiCall Patching(std::string path, const Value& patch, const char* type = kMergePatch);

struct ApiReply {
  int status = 0;  // 0 if none came. A write may have been done all the same.
  std::string body;
  std::string error;  // For people; empty exactly if it succeeded.
  Strings warnings;

  [[nodiscard]] bool ok() const { return error.empty(); }
  // Without managedFields.
  [[nodiscard]] Result<Value> Parsed() const;
};

class Api {
 public:
  using Done = std::function<void(const ApiReply&)>;

  // The session must outlive it.
  Api(Session& session, size_t most_at_once) : session_(session), most_at_once_(most_at_once) {}
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  ~Api();

  // Never calls back before it has returned.
  void Send(ApiCall call, Done done);
  void After(Duration delay, std::function<void()> action) { session_.loop().After(delay, this, std::move(action)); }

  // Both turn the loop until the reply is there.
  ApiReply Exchange(ApiCall call);
  Result<Value> Call(ApiCall call) { return Exchange(std::move(call)).Parsed(); }

  // From now on, a write is sent only while this gives time in which to finish it, and the server is told how much.
  void LimitWrites(std::function<Duration()> time_left) { time_left_ = std::move(time_left); }

  // Queued or under way.
  [[nodiscard]] size_t pending() const { return queue_.size() + under_way_; }
  [[nodiscard]] Session& session() const { return session_; }

 private:
  struct Pending {
    ApiCall call;
    Done done;
    int attempts = 0;
  };

  void Pump();
  void Dispatch(Pending pending);
  void Conclude(Pending pending, net::HttpResponse response);

  Session& session_;
  size_t most_at_once_;
  std::function<Duration()> time_left_;
  std::deque<Pending> queue_;
  size_t under_way_ = 0;
  Duration paused_until_{};
};

// Half a second, doubling with each failure in a row up to `longest`, and up to a quarter more at random.
Duration Pause(int failures, Duration longest);

}  // namespace berth::kube
