#include "base/channel.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cassert>
#include <random>

namespace berth::inline base {
namespace {

using Length = std::uint32_t;
constexpr size_t kMaxFds = 4;

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> bytes{};
};

sockaddr_un AddressIn(const Fd& folder, std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/{}", folder.get(), name).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

void TakeFds(msghdr& header, std::vector<Fd>& fds) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    for (size_t i = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len; ++i) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + i * sizeof number, sizeof number);
      fds.emplace_back(number);
    }
  }
}

}  // namespace

Result<User> Channel::Peer() const {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
    return FailErrno("cannot tell who is connected");
  return User{credentials.uid, credentials.gid};
}

Result<std::optional<Message>> Channel::Receive() {
  std::array<char, 65536> buffer;
  while (true) {
    std::string& bytes = input_.payload;
    Length length = 0;
    if (bytes.size() >= sizeof length) {
      std::memcpy(&length, bytes.data(), sizeof length);
      if (length > most_bytes_) return Fail("the request is over the limit of {} MiB", most_bytes_ / kMebibyte);
      if (bytes.size() == sizeof length + length) {
        bytes.erase(0, sizeof length);
        return std::exchange(input_, {});
      }
    }
    Control control;
    iovec part{buffer.data(), std::min(buffer.size(), sizeof length + length - bytes.size())};
    msghdr header{.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    const ssize_t size = recvmsg(fd(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (size <= 0) return Fail("the connection was closed");
    TakeFds(header, input_.fds);
    if (input_.fds.size() > kMaxFds) return Fail("too many descriptors came with one message");
    bytes.append(buffer.data(), static_cast<size_t>(size));
  }
}

Status Channel::Send(Message message) {
  assert(!has_output() && message.fds.size() <= kMaxFds);
  const auto length = static_cast<Length>(message.payload.size());
  if (length != message.payload.size()) return Fail("the message is too large to send");
  output_ = std::move(message);
  output_.payload.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  sent_ = 0;
  return Flush();
}

Status Channel::SendAll(Message message) {
  BERTH_TRY(Send(std::move(message)));
  while (has_output()) {
    pollfd writable{.fd = fd(), .events = POLLOUT};
    poll(&writable, 1, -1);
    BERTH_TRY(Flush());
  }
  return {};
}

Status Channel::Flush() {
  while (sent_ < output_.payload.size()) {
    Control control;
    iovec part{output_.payload.data() + sent_, output_.payload.size() - sent_};
    msghdr header{.msg_iov = &part, .msg_iovlen = 1};
    if (const size_t count = output_.fds.size(); count > 0) {
      header.msg_control = &control;
      header.msg_controllen = CMSG_SPACE(count * sizeof(int));
      cmsghdr* rights = CMSG_FIRSTHDR(&header);
      *rights = {.cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      for (size_t i = 0; i < count; ++i) {
        const int number = output_.fds[i].get();
        std::memcpy(CMSG_DATA(rights) + i * sizeof number, &number, sizeof number);
      }
    }
    const ssize_t size = sendmsg(fd(), &header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return {};
    if (size < 0) return FailErrno("cannot send");
    output_.fds.clear();
    sent_ += static_cast<size_t>(size);
  }
  output_.payload.clear();
  output_.payload.shrink_to_fit();
  sent_ = 0;
  return {};
}

Result<Fd> ListenAt(const std::string& folder, std::string_view name, mode_t mode) {
  const Fd place = BERTH_TRY(OpenFile(folder, O_PATH | O_DIRECTORY));
  const sockaddr_un address = AddressIn(place, name);
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  unlink(address.sun_path);
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(address.sun_path, mode) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    return FailErrno("cannot listen at {}/{}", folder, name);
  }
  return listener;
}

Result<Fd> ConnectTo(const std::string& folder, std::string_view name) {
  const Fd place = BERTH_TRY(OpenFile(folder, O_PATH | O_DIRECTORY));
  const sockaddr_un address = AddressIn(place, name);
  Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return FailErrno("cannot connect to {}/{}", folder, name);
  }
  return connection;
}

Result<int> FindFreePort() {
  std::random_device random;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const auto port = static_cast<std::uint16_t>(20'000 + random() % 10'000);
    const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
    if (bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return port;
  }
  return FailErrno("cannot find a free port");
}

}  // namespace berth::inline base
