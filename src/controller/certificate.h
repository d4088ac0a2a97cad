// X.509 certificates and their keys, as PEM.
#pragma once

#include <optional>

#include "base/clock.h"
#include "base/text.h"

namespace berth::controller {

struct KeyPair {
  std::string certificate;
  std::string key;
};

// Without an issuer, it is an authority that signs itself. `hosts` are names or IP addresses.
Result<KeyPair> MakeCertificate(const KeyPair* issuer, const Strings& hosts, Time now, Duration lifetime);

// When it expires; nothing if it cannot be read, is not its key's, lacks one of the hosts or is not from that issuer.
std::optional<Time> ValidUntil(const KeyPair& pair, const KeyPair* issuer, const Strings& hosts);

// The first certificate of a bundle.
std::string FirstCertificate(const std::string& bundle);

}  // namespace berth::controller
