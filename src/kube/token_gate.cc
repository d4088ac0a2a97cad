#include "kube/token_gate.h"

namespace berth::kube {

void TokenGate::Check(const net::WebRequest& request, const std::function<void(int)>& then) {
  constexpr std::string_view kBearer = "Bearer ";
  if (!request.authorization.starts_with(kBearer)) return then(401);
  std::erase_if(accepted_, [](const auto& entry) { return entry.second + std::chrono::hours(1) < Uptime(); });
  const std::pair key(request.path(), request.authorization.substr(kBearer.size()));
  const auto known = accepted_.find(key);
  if (known != accepted_.end() && Uptime() < known->second) return then(200);
  if (known == accepted_.end() && !unknown_tokens_.Admit("", Uptime())) return then(429);
  const auto conclude = [this, key, then](int status) {
    if (status == 200) accepted_[key] = Uptime() + std::chrono::minutes(1);
    if (status == 401 || status == 403) accepted_.erase(key);
    then(status);
  };
  Value review = Value::Map({{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "TokenReview"}});
  review.At("spec").At("token") = key.second;
  if (!audience_.empty()) review.At("spec").At("audiences").Append(audience_);
  api_.Send(Writing("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review), [=, this](const ApiReply& reply) {
    const Value status = reply.Parsed().value_or(Value())["status"];
    if (!status["authenticated"].IsTrue()) return conclude(reply.ok() ? 401 : 503);
    Authorize(status["user"], key.first, conclude);
  });
}

void TokenGate::Authorize(const Value& user, const std::string& path, const std::function<void(int)>& then) {
  const Value spec = Value::Map({{"user", user["username"]},
                                 {"uid", user["uid"]},
                                 {"groups", user["groups"]},
                                 {"extra", user["extra"]},
                                 {"nonResourceAttributes", Value::Map({{"verb", "get"}, {"path", path}})}});
  const Value review =
      Value::Map({{"apiVersion", "authorization.k8s.io/v1"}, {"kind", "SubjectAccessReview"}, {"spec", spec}});
  api_.Send(Writing("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review),
            [then](const ApiReply& reply) {
              then(!reply.ok() ? 503 : reply.Parsed().value_or(Value())["status"]["allowed"].IsTrue() ? 200 : 403);
            });
}

}  // namespace berth::kube
