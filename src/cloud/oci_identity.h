// Who berth is to OCI: a user of a config file, or the instance that it runs on.
#pragma once

#include "cloud/provider.h"
#include "cloud/signing.h"

namespace berth::cloud {

struct OciIdentity {
  std::string key_id;
  SigningKey key;
  std::string region;
  Time fresh_until;
};

// Takes the `oci` of a NodeGroup.
CloudResult<OciIdentity> SignInToOci(const Value& settings, Outside& outside);

// Adds the headers of the signature, which covers the URL as it stands.
Status SignForOci(net::HttpRequest& request, const OciIdentity& identity, Time now);

}  // namespace berth::cloud
