// Messages over a Unix stream socket: a 32-bit length and that many bytes, with up to four descriptors beside them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/process.h"

namespace berth::inline base {

struct Message {
  std::string payload;
  std::vector<Fd> fds;
};

// Only SendAll() blocks: poll fd() for reading, and for writing while has_output(). Each side has at most one
// message under way.
class Channel {
 public:
  Channel(Fd socket, size_t most_bytes) : socket_(std::move(socket)), most_bytes_(most_bytes) {}

  [[nodiscard]] int fd() const { return socket_.get(); }
  // The user of the process at the other end, as the kernel reports it (SO_PEERCRED).
  [[nodiscard]] Result<User> Peer() const;

  // Reads the available bytes, and returns the message once it is complete. Fails if the peer has disconnected.
  Result<std::optional<Message>> Receive();
  [[nodiscard]] size_t buffered() const { return input_.payload.size(); }

  Status Send(Message message);
  Status SendAll(Message message);
  Status Flush();
  [[nodiscard]] bool has_output() const { return !output_.payload.empty(); }

 private:
  Fd socket_;
  size_t most_bytes_;
  Message input_;
  Message output_;
  size_t sent_ = 0;
};

// Both functions address the socket `name` through its folder's descriptor, to avoid the length limit on socket paths.
Result<Fd> ListenAt(const std::string& folder, std::string_view name, mode_t mode);
Result<Fd> ConnectTo(const std::string& folder, std::string_view name);

// A random TCP port that is free now, below the kernel's ephemeral port range.
Result<int> FindFreePort();

}  // namespace berth::inline base
