// gRPC calls to Nebius as a service account, with their errors sorted into kinds.
#pragma once

#include "cloud/nebius_fields.h"
#include "cloud/provider.h"
#include "net/protobuf.h"

namespace berth::cloud {

inline constexpr int kGrpcNotFound = 5;
inline constexpr int kGrpcAlreadyExists = 6;
inline constexpr int kGrpcResourceExhausted = 8;

// The error in an encoded google.rpc.Status; nothing if the status is OK.
std::optional<CloudFault> FaultOfStatus(const std::string& status);

class NebiusApi {
 public:
  // `settings` and `io` must outlive this object.
  NebiusApi(const Value& settings, CloudIo& io) : settings_(settings), io_(io) {}

  // `endpoint` is mk8s or compute, and `method` as in "common.v1.OperationService/Get". `key` makes a change
  // idempotent.
  CloudResult<net::ProtoFields> Call(const char* endpoint, std::string_view method, const std::string& request,
                                     const std::string& key = "");

 private:
  CloudResult<void> SignIn();
  CloudResult<net::ProtoFields> Send(const char* endpoint, std::string_view method, const std::string& request,
                                     Strings headers);

  const Value& settings_;
  CloudIo& io_;
  std::string token_;
  Time fresh_until_;
};

}  // namespace berth::cloud
