#include "net/grpc.h"

#include <nghttp2/nghttp2.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <map>
#include <vector>

#include "base/channel.h"
#include "net/http_client.h"
#include "net/protobuf.h"

namespace berth::net {
namespace {

constexpr size_t kLargestMessage = 16 * kMebibyte;

using Headers = std::vector<std::pair<std::string, std::string>>;

std::vector<nghttp2_nv> Pointing(Headers& headers) {
  std::vector<nghttp2_nv> pointers;
  for (auto& [name, value] : headers) {
    pointers.push_back({reinterpret_cast<std::uint8_t*>(name.data()), reinterpret_cast<std::uint8_t*>(value.data()),
                        name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  return pointers;
}

std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/')); }
std::string NameOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

// One HTTP/2 connection, on the client or the server side.
class GrpcLink : public std::enable_shared_from_this<GrpcLink> {
 public:
  struct Stream {
    std::map<std::string, std::string> headers;  // Received headers and trailers.
    std::string in;
    std::string out;
    bool answered = false;
    bool ends = false;  // Whether the stream ends once `out` is sent, followed by `trailers`.
    Headers trailers;
  };
  // Called when the peer has finished sending on a stream, and with stream 0 when the connection has closed.
  using Listener = std::function<void(GrpcLink& link, std::int32_t stream)>;

  GrpcLink(EventLoop& loop, Fd socket, bool serves, Listener listener)
      : loop_(loop), socket_(std::move(socket)), listener_(std::move(listener)) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, OnFrame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnClose);
    nghttp2_option* options = nullptr;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_http_messaging(options, 1);  // Some kubelets send the socket's path as the authority.
    (serves ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(&session_, callbacks, this, options);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0);
  }
  GrpcLink(const GrpcLink&) = delete;
  GrpcLink& operator=(const GrpcLink&) = delete;
  ~GrpcLink() {
    Close();
    nghttp2_session_del(session_);
  }

  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  Stream* Find(std::int32_t id) { return is_open() && streams_.contains(id) ? &streams_.at(id) : nullptr; }

  void Close() {
    if (socket_) loop_.Unwatch(socket_.get());
    socket_ = Fd();
  }

  void Request(const std::string& method, std::string_view message) {
    Headers headers{{":method", "POST"},
                    {":scheme", "http"},
                    {":path", method},
                    {":authority", "localhost"},
                    {"content-type", "application/grpc"},
                    {"te", "trailers"}};
    const nghttp2_data_provider body{.read_callback = OnWritable};
    streams_[nghttp2_submit_request(session_, nullptr, Pointing(headers).data(), headers.size(), &body, nullptr)] = {
        .out = GrpcFrame(message), .ends = true};
    Flush();
  }

  // Sends `bytes` on the stream. Non-empty `trailers` end the response.
  void Respond(std::int32_t id, const std::string& bytes, Headers trailers = {}) {
    Stream* stream = Find(id);
    if (stream == nullptr || stream->ends) return;
    stream->out += bytes;
    stream->ends = !trailers.empty();
    stream->trailers = std::move(trailers);
    if (std::exchange(stream->answered, true)) {
      nghttp2_session_resume_data(session_, id);
    } else {
      Headers headers{{":status", "200"}, {"content-type", "application/grpc"}};
      const nghttp2_data_provider body{.read_callback = OnWritable};
      nghttp2_submit_response(session_, id, Pointing(headers).data(), headers.size(), &body);
    }
    Flush();
  }

  void Flush() {
    if (!is_open()) return;
    const std::uint8_t* bytes = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &bytes)) > 0;)
      unsent_.append(reinterpret_cast<const char*>(bytes), size);
    const ssize_t sent =
        unsent_.empty() ? 0 : send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    unsent_.erase(0, std::max<ssize_t>(sent, 0));
    loop_.Watch(socket_.get(), unsent_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT,
                [weak = weak_from_this()](std::uint32_t /*events*/) {
                  if (const auto link = weak.lock()) link->Read();
                });
  }

 private:
  void Read() {
    std::array<std::uint8_t, 16384> block{};
    const ssize_t size = recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT);
    const bool broken =
        size == 0 || (size < 0 ? errno != EAGAIN : nghttp2_session_mem_recv(session_, block.data(), size) < 0);
    for (const std::int32_t id : std::exchange(ended_, {})) listener_(*this, id);
    for (const std::int32_t id : std::exchange(closed_, {})) streams_.erase(id);
    if (!broken) return Flush();
    Close();
    listener_(*this, 0);
  }

  static GrpcLink& Of(void* self) { return *static_cast<GrpcLink*>(self); }

  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* frame, const std::uint8_t* name,
                      size_t name_size, const std::uint8_t* value, size_t value_size, std::uint8_t /*flags*/,
                      void* self) {
    Of(self).streams_[frame->hd.stream_id].headers[{name, name + name_size}] = {value, value + value_size};
    return 0;
  }

  static int OnData(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t id, const std::uint8_t* data,
                    size_t size, void* self) {
    return Of(self).streams_[id].in.append(data, data + size).size() > kLargestMessage ? NGHTTP2_ERR_CALLBACK_FAILURE
                                                                                       : 0;
  }

  static int OnFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    const bool of_stream = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    if (of_stream && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) Of(self).ended_.push_back(frame->hd.stream_id);
    return 0;
  }

  static int OnClose(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t /*error*/, void* self) {
    Of(self).closed_.push_back(id);
    return 0;
  }

  static ssize_t OnWritable(nghttp2_session* session, std::int32_t id, std::uint8_t* block, size_t room,
                            std::uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    Stream& stream = Of(self).streams_[id];
    const size_t size = stream.out.copy(reinterpret_cast<char*>(block), room);
    stream.out.erase(0, size);
    if (!stream.ends || !stream.out.empty())
      return size > 0 ? static_cast<ssize_t>(size) : static_cast<ssize_t>(NGHTTP2_ERR_DEFERRED);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!stream.trailers.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      nghttp2_submit_trailer(session, id, Pointing(stream.trailers).data(), stream.trailers.size());
    }
    return static_cast<ssize_t>(size);
  }

  EventLoop& loop_;
  Fd socket_;
  Listener listener_;
  nghttp2_session* session_ = nullptr;
  std::map<std::int32_t, Stream> streams_;
  std::vector<std::int32_t> ended_;
  std::vector<std::int32_t> closed_;
  std::string unsent_;
};

bool GrpcCall::is_open() const {
  const auto link = link_.lock();
  return link && link->Find(stream_) != nullptr;
}

void GrpcCall::Send(std::string_view message) const {
  if (const auto link = link_.lock()) link->Respond(stream_, GrpcFrame(message));
}

void GrpcCall::Finish(const Result<std::string>& reply) const {
  const auto link = link_.lock();
  if (link && reply) link->Respond(stream_, GrpcFrame(*reply), {{"grpc-status", "0"}});
  if (link && !reply)
    link->Respond(stream_, "", {{"grpc-status", "2"}, {"grpc-message", EscapeForUrl(reply.error().message)}});
}

Result<std::unique_ptr<GrpcServer>> GrpcServer::Listen(EventLoop& loop, const std::string& path, Handler handler) {
  Fd listener = BERTH_TRY(ListenAt(FolderOf(path), NameOf(path), 0600));
  return std::make_unique<GrpcServer>(loop, std::move(listener), std::move(handler));
}

GrpcServer::GrpcServer(EventLoop& loop, Fd listener, Handler handler)
    : loop_(loop), listener_(std::move(listener)), handler_(std::move(handler)) {
  const auto on_request = [this](GrpcLink& link, std::int32_t id) {
    GrpcLink::Stream* stream = link.Find(id);
    if (stream == nullptr) return;
    const GrpcCall call(link.weak_from_this(), id);
    const auto request = OpenGrpcFrame(stream->in);
    if (request) {
      handler_(stream->headers[":path"], *request, call);
    } else {
      call.Finish(request);
    }
  };
  loop_.Watch(listener_.get(), EPOLLIN, [this, on_request](std::uint32_t /*events*/) {
    std::erase_if(links_, [](const auto& link) { return !link->is_open(); });
    if (Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)); socket)
      links_.emplace_back(std::make_shared<GrpcLink>(loop_, std::move(socket), true, on_request))->Flush();
  });
}

void GrpcClient::Call(const std::string& socket, const std::string& method, std::string_view request, Duration timeout,
                      Done done) {
  std::erase_if(links_, [](const auto& link) { return !link->is_open(); });
  const auto waiting = std::make_shared<Done>(std::move(done));
  const auto conclude = [this, waiting](Result<std::string> reply) {
    if (*waiting)
      loop_.After({}, this, [then = std::exchange(*waiting, nullptr), reply = std::move(reply)] { then(reply); });
  };
  auto connected = ConnectTo(FolderOf(socket), NameOf(socket));
  if (!connected) return conclude(tl::unexpected(connected.error()));
  const auto on_reply = [conclude](GrpcLink& link, std::int32_t id) {
    GrpcLink::Stream* stream = link.Find(id);
    conclude(stream == nullptr                       ? Fail("the connection ended")
             : stream->headers["grpc-status"] != "0" ? Fail("{}", UnescapeUrl(stream->headers["grpc-message"]))
                                                     : OpenGrpcFrame(stream->in));
    link.Close();
  };
  links_.emplace_back(std::make_shared<GrpcLink>(loop_, std::move(*connected), false, on_reply))
      ->Request(method, request);
  loop_.After(timeout, this, [conclude, timeout, weak = std::weak_ptr(links_.back())] {
    conclude(Fail("no answer came within {}", FormatDuration(timeout)));
    if (const auto link = weak.lock()) link->Close();
  });
}

bool IsListening(const std::string& socket) { return ConnectTo(FolderOf(socket), NameOf(socket)).has_value(); }

}  // namespace berth::net
