// gRPC calls to Nebius as a service account, with their errors sorted into kinds.
#pragma once

#include "cloud/nebius_fields.h"
#include "cloud/provider.h"
#include "net/protobuf.h"

namespace berth::cloud {

inline constexpr int kGrpcNotFound = 5;
inline constexpr int kGrpcAlreadyExists = 6;
inline constexpr int kGrpcResourceExhausted = 8;

// Takes a google.rpc.Status. Nothing if that says OK.
std::optional<CloudFault> FaultOfStatus(const std::string& status);

class NebiusApi {
 public:
  // Both must outlive it.
  NebiusApi(const Value& settings, Outside& outside) : settings_(settings), outside_(outside) {}

  // `endpoint` is mk8s or compute, and `method` as in "common.v1.OperationService/Get". `key` makes a change
  // idempotent.
  CloudResult<net::ProtoFields> Call(const char* endpoint, std::string_view method, const std::string& request,
                                     const std::string& key = "");

 private:
  CloudResult<void> SignIn();
  CloudResult<net::ProtoFields> Send(const char* endpoint, std::string_view method, const std::string& request,
                                     Strings headers);

  const Value& settings_;
  Outside& outside_;
  std::string token_;
  Time fresh_until_;
};

}  // namespace berth::cloud
