// A stream of bytes, for one thread that waits on it.
#pragma once

#include <memory>
#include <string>

#include "base/clock.h"
#include "base/file.h"
#include "net/http_client.h"

namespace berth::net {

class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Appends what has come, without waiting, and says whether there was any. Fails at the end of the stream.
  virtual Result<bool> Take(std::string& buffer) = 0;
  virtual Status Write(std::string_view data) = 0;
  [[nodiscard]] virtual int fd() const = 0;

  // Waits for more until this Uptime(). It gives up if the peer of the socket `companion` hangs up.
  Status Fill(std::string& buffer, Duration until, int companion = -1);
};

// Copies both ways until either ends, or `goes_on`, which is asked about once a second, says no.
void Splice(ByteStream& a, ByteStream& b, const std::function<bool()>& goes_on);

std::unique_ptr<ByteStream> PlainStream(Fd socket);
Result<Fd> ConnectByTcp(const std::string& host, const std::string& port);

// Stands for a certificate and its key.
struct TlsIdentity;
Result<std::shared_ptr<TlsIdentity>> MakeTlsIdentity(const std::string& certificate_pem, const std::string& key_pem);
Result<std::shared_ptr<TlsIdentity>> ReadTlsIdentity(const std::string& certificate_file, const std::string& key_file);
// The handshake is part of the first read.
std::unique_ptr<ByteStream> AcceptTls(Fd socket, const TlsIdentity& identity);
Result<std::unique_ptr<ByteStream>> ConnectTls(Fd socket, const std::string& host, const Transport& transport);

}  // namespace berth::net
