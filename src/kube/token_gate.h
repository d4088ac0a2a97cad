// Lets a request in if the API server accepts its bearer token, and RBAC allows that user to get the request's path as
// a non-resource URL.
#pragma once

#include <map>

#include "kube/api.h"
#include "net/metrics_port.h"
#include "net/rate_limit.h"

namespace berth::kube {

class TokenGate {
 public:
  // The session must outlive it. With an `audience`, only tokens that were made for that are taken.
  TokenGate(Session& session, std::string audience) : api_(session, 4), audience_(std::move(audience)) {}

  // Is a net::Gate.
  void Check(const net::WebRequest& request, const std::function<void(int)>& then);

 private:
  void Authorize(const Value& user, const std::string& path, const std::function<void(int)>& then);

  Api api_;
  std::string audience_;
  // When each accepted pair of a path and a token is to be checked again.
  std::map<std::pair<std::string, std::string>, Duration> accepted_;
  net::RateLimit unknown_tokens_{10, 100};
};

}  // namespace berth::kube
