// RSA signatures and digests, as the clouds take them. No error quotes a key.
#pragma once

#include <memory>

#include "base/result.h"
#include "document/value.h"

namespace berth::cloud {

class SigningKey {
 public:
  static Result<SigningKey> Read(const std::string& pem, const std::string& passphrase = "");
  static Result<SigningKey> Generate();

  // PKCS #1 v1.5 over SHA-256, as bytes.
  [[nodiscard]] Result<std::string> Sign(std::string_view text) const;
  [[nodiscard]] std::string PublicPem() const;

 private:
  std::shared_ptr<void> key_;
};

std::string Sha256(std::string_view bytes);

struct CertificateFacts {
  std::string subject;
  std::string fingerprint;  // SHA-1, as AB:CD:...
};
Result<CertificateFacts> DescribeCertificate(const std::string& pem);

// RS256.
Result<std::string> MakeJwt(const SigningKey& key, const std::string& key_id, const Value& claims);
// Unverified; null if it is no JWT.
Value ClaimsOf(const std::string& jwt);

}  // namespace berth::cloud
