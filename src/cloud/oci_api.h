// Signed calls to OCI's Core Services, with their errors sorted into kinds.
#pragma once

#include "cloud/oci_identity.h"

namespace berth::cloud {

class OciApi {
 public:
  // Both must outlive it.
  OciApi(const Value& settings, Outside& outside) : settings_(settings), outside_(outside) {}

  CloudResult<Value> Get(const std::string& path) { return Call("GET", path).map(BodyOf); }
  // A repeated token does not repeat the action, for a day.
  CloudResult<Value> Create(const std::string& path, const Value& body, const std::string& token);
  CloudResult<void> Delete(const std::string& path) {
    return Call("DELETE", path).map([](const Reply& /*reply*/) {});
  }
  // All pages, of the settings' compartment.
  CloudResult<std::vector<Value>> List(const std::string& path, const StringMap& filters = {});

 private:
  struct Reply {
    Value body;
    std::string next_page;
  };

  static Value BodyOf(Reply reply) { return std::move(reply.body); }
  CloudResult<Reply> Call(const char* method, const std::string& path, const std::string& body = "",
                          const std::string& token = "");
  CloudResult<net::HttpResponse> Send(net::HttpRequest request);

  const Value& settings_;
  Outside& outside_;
  std::optional<OciIdentity> identity_;
};

}  // namespace berth::cloud
