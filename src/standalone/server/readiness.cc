#include "standalone/server/readiness.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>

#include "base/process.h"

namespace berth::standalone {

Readiness::Readiness() : socket_(EnvironmentOr("NOTIFY_SOCKET", "")) { unsetenv("NOTIFY_SOCKET"); }

Status Readiness::Announce() const {
  constexpr std::string_view kReady = "READY=1";
  if (socket_.empty()) return {};
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = offsetof(sockaddr_un, sun_path) + socket_.copy(address.sun_path, sizeof address.sun_path);
  if (socket_.starts_with('@')) address.sun_path[0] = '\0';  // The abstract socket namespace.
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), kReady.data(), kReady.size(), 0, reinterpret_cast<const sockaddr*>(&address), size) < 0)
    return FailErrno("cannot tell systemd at {} that the server is ready", socket_);
  return {};
}

}  // namespace berth::standalone
