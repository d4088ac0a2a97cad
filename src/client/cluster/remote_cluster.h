// Answers the requests of standalone/server/api.h from a Kubernetes cluster, under the user's own credentials. Only the
// advice of `why` and the sums of `top` come from berth's controller, and all on use from its monitor.
#pragma once

#include <memory>

#include "api/object.h"
#include "document/source.h"
#include "kube/resources.h"

namespace berth::client {

class RemoteCluster {
 public:
  explicit RemoteCluster(std::shared_ptr<kube::Session> session) : session_(std::move(session)), api_(*session_, 4) {}

  Result<Value> Call(const Value& request);
  // The answer to a "watch", at once. Nothing while the cluster cannot be reached.
  Result<std::optional<Value>> Look(const Value& request);

  kube::Api& api() { return api_; }
  const std::string& BerthsNamespace();
  // `route` follows /api/v1/.
  Result<Value> AskController(const std::string& route);

 private:
  Result<std::vector<Value>> Select(const Value& target);
  Result<std::vector<Value>> PodsOf(const ObjectKey& owner, const std::string& uid, const Value& selector);
  Status AddStatuses(std::vector<Value>& objects, const std::string& ns);
  void ExplainCreating(Value& owner);

  Result<Value> Get(const Value& request);
  Result<Value> AskMonitor(const Value& request);
  Result<Value> Advise(const Value& request);
  Result<Value> Top(std::string ns);

  std::shared_ptr<kube::Session> session_;
  kube::Api api_;
  std::string berths_namespace_;
};

}  // namespace berth::client
