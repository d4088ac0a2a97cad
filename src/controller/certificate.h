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

// Without an issuer, makes a self-signed CA certificate. `hosts` are DNS names or IP addresses.
Result<KeyPair> MakeCertificate(const KeyPair* issuer, const Strings& hosts, Time now, Duration lifetime);

// The certificate's expiry; nullopt if it is unreadable, does not match its key, lacks a host or has another issuer.
std::optional<Time> ValidUntil(const KeyPair& pair, const KeyPair* issuer, const Strings& hosts);

// The first certificate of a bundle; "" if it is unreadable.
std::string FirstCertificate(const std::string& bundle);

}  // namespace berth::controller
