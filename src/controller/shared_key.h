// A key that the controller shares with the monitor or the gateway, and the tokens that follow from it. The chart's
// Secret is empty, so that every render is the same, and the leader fills it.
#pragma once

#include "kube/reflector.h"

namespace berth::controller {

class SharedKey {
 public:
  // The session must outlive it. berth itself is in `ns`.
  SharedKey(kube::Session& session, const std::string& ns, const char* name = "berth-notebook-key");

  // Empty until the Secret has been filled.
  [[nodiscard]] const std::string& text() const { return key_; }
  // Makes the key if there is none.
  void Fill(kube::Api& api);

 private:
  Value secret_;
  std::string key_;
  Duration next_try_{};
  kube::Reflector reflector_;
};

// The access token of a notebook's server. The monitor can work it out, and so needs no right to read the notebook's
// Secret. Without a key it is random.
std::string TokenForNotebook(const std::string& key, const Value& notebook);

// The API server drops the caller's identity when it passes a request on to berth. So a client first creates a
// UsageToken in a namespace as a dry run. RBAC judges that, and the webhook writes into it a token that opens the
// namespace's usage and previews for some minutes.
std::string SignUsageToken(const std::string& key, const std::string& ns, Time now);
// The namespace that the token opens; "" if it is forged or has expired.
std::string VerifyUsageToken(const std::string& key, const std::string& token, Time now);

}  // namespace berth::controller
