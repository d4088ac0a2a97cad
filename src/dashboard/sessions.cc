#include "dashboard/sessions.h"

#include "base/event_loop.h"
#include "base/secrets.h"
#include "cloud/signing.h"

namespace berth::dashboard {
namespace {

bool IsTicket(Credential::Kind kind) {
  return kind == Credential::Kind::kTicket || kind == Credential::Kind::kNotebookTicket;
}

}  // namespace

std::string SessionStore::Issue(Credential credential) {
  std::string secret = std::string(kPrefix) + MakeSecret();
  credential.until = Uptime() + (IsTicket(credential.kind) ? Duration(kTicketLife) : kSessionLife);
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [now = Uptime()](const auto& entry) { return entry.second.until <= now; });
  std::multimap<Duration, std::string> own;
  for (const auto& [digest, other] : sessions_) {
    if (other.visitor.name == credential.visitor.name && other.kind == credential.kind)
      own.emplace(other.until, digest);
  }
  if (own.size() >= kMaxEach) sessions_.erase(own.begin()->second);
  sessions_.emplace(cloud::Sha256(secret), std::move(credential));
  return secret;
}

std::optional<Credential> SessionStore::Show(Credential::Kind kind, const std::string& secret) {
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(cloud::Sha256(secret));
  if (found == sessions_.end() || found->second.kind != kind || found->second.until <= Uptime()) return std::nullopt;
  return IsTicket(kind) ? sessions_.extract(found).mapped() : found->second;
}

void SessionStore::Revoke(const std::string& session) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(cloud::Sha256(session));
  std::erase_if(sessions_, [&](const auto& entry) { return !session.empty() && entry.second.session == session; });
}

}  // namespace berth::dashboard
