// Who has signed in. Passes are kept in memory only, so that one which was sent to this port while something else had
// it is of no use afterwards. Any thread may call.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "api/object.h"
#include "base/clock.h"

namespace berth::dashboard {

struct Visitor {
  std::string name;
  std::string account;  // On one server: "UID:GID".
  std::string token;    // On a cluster: their own. Without one, a shared dashboard acts in their name.
  Strings groups;
};

struct Credential {
  // A ticket is good once, and is exchanged for the kind after it.
  enum class Kind : std::uint8_t { kTicket, kSession, kNotebookTicket, kNotebookCookie };

  Kind kind = Kind::kTicket;
  Visitor visitor;
  ObjectKey notebook;  // These four for a notebook.
  std::string uid;
  std::string entrance;
  std::string session;  // With which it ends, or "".
  Duration until{};
};

class SessionStore {
 public:
  static constexpr std::string_view kPrefix = "berth_";
  static constexpr std::chrono::minutes kTicketLife{10};
  static constexpr std::chrono::days kSessionLife{7};
  static constexpr size_t kMaxEach = 200;  // Of one kind, for one person. Past it, the oldest goes.

  // Returns its secret.
  std::string Issue(Credential credential);
  // A ticket is used up by this.
  std::optional<Credential> Show(Credential::Kind kind, const std::string& secret);
  void Revoke(const std::string& session);

 private:
  std::mutex mutex_;
  std::map<std::string, Credential>
      sessions_;  // By the digest of each secret, so that the time of a search tells nothing.
};

}  // namespace berth::dashboard
