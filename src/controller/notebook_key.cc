#include "controller/notebook_key.h"

#include "api/object.h"
#include "base/process.h"
#include "base/secrets.h"
#include "cloud/signing.h"

namespace berth::controller {

std::string TokenForNotebook(const Value& notebook) {
  const std::string key = EnvironmentOr("BERTH_NOTEBOOK_KEY", "");
  if (key.empty()) return MakeSecret();
  std::string token;
  const std::string digest = cloud::Sha256(key + cloud::Sha256(key + UidOf(notebook)));
  for (const unsigned char byte : digest) token += fmt::format("{:02x}", byte);
  return token;
}

}  // namespace berth::controller
