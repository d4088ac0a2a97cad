// HTTP/1.1 messages on a stream, head first, so that a body can be passed on as it comes. Boost.Beast's parser stays
// behind this header.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "net/byte_stream.h"

namespace berth::net {

inline constexpr size_t kMaxHeadBytes = 65536;

struct HttpHead {
  std::string method;  // These two of a request,
  std::string target;
  int status = 0;  // and this of a response.
  std::vector<std::pair<std::string, std::string>> headers;
  bool keeps_alive = false;
  bool upgrades = false;

  // Names are in any case. The values of a repeated header are joined by commas.
  [[nodiscard]] std::string Get(std::string_view name) const;
  void Remove(std::string_view name);
  void Set(std::string_view name, std::string value);

  [[nodiscard]] std::string path() const { return target.substr(0, target.find('?')); }
  [[nodiscard]] std::string Format() const;
};

struct Page {
  int status = 200;
  std::string type;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

class HttpConnection {
 public:
  // See ByteStream::Fill() for `companion`.
  explicit HttpConnection(std::unique_ptr<ByteStream> stream, int companion = -1);
  ~HttpConnection();

  Result<HttpHead> ReadRequest(Duration patience);
  Result<HttpHead> ReadResponse(const HttpHead& request, Duration patience);

  // Of the message whose head was read last. The first keeps its framing.
  Status CopyBody(ByteStream& to, Duration patience);
  Result<std::string> ReadBody(size_t limit, Duration patience);
  [[nodiscard]] bool is_done() const;

  // Says whether another request may follow.
  bool Answer(const HttpHead& request, const Page& page);

  // Whether it is open, and has sent nothing unasked.
  bool IsAtRest();
  // What has come after the last message, for when the protocol changes.
  std::string TakeRest() { return std::exchange(buffer_, {}); }
  ByteStream& stream() { return *stream_; }

 private:
  class Parser;
  template <bool kIsRequest>
  class ParserOf;

  Result<HttpHead> ReadHead(Duration patience);
  Status Advance(Duration until, const std::function<Status(std::string_view)>& on_raw);

  std::unique_ptr<ByteStream> stream_;
  int companion_;
  std::string buffer_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace berth::net
