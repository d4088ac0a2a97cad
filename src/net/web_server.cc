#include "net/web_server.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "document/json.h"

namespace berth::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using AsioError = boost::system::error_code;

constexpr Seconds kHandshakePatience(5);
constexpr Seconds kIdlePatience(120);  // Longer than the API server keeps an idle connection.

using Deliver = std::function<void(WebRequest, WebServer::Respond)>;

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, std::shared_ptr<asio::ssl::context> context, bool plain, Deliver deliver)
      : context_(std::move(context)),
        stream_(std::move(socket), *context_),
        timer_(stream_.get_executor()),
        plain_(plain),
        deliver_(std::move(deliver)) {}

  void Start() {
    if (plain_) return Read();
    Allow(kHandshakePatience);
    stream_.async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](AsioError error) {
      if (!error) self->Read();
    });
  }

  void Close() {
    AsioError ignored;
    ignored = stream_.next_layer().close(ignored);
  }

  [[nodiscard]] auto deadline() const { return timer_.expiry(); }

 private:
  void Allow(Seconds patience) {
    timer_.expires_after(patience);
    timer_.async_wait([weak = weak_from_this()](AsioError error) {
      if (const auto self = weak.lock(); self && !error) self->Close();
    });
  }

  void Read() {
    Allow(kIdlePatience);
    parser_.emplace().body_limit(kMaxWebRequestBytes);
    const auto then = [self = shared_from_this()](AsioError error, size_t /*bytes*/) {
      if (error == http::error::body_limit) return self->Write({413, R"({"error":"the request is too large"})"}, false);
      if (error) return;
      auto request = self->parser_->release();
      self->deliver_(
          {std::string(request.method_string()), std::string(request.target()), std::move(request.body()),
           std::string(request[http::field::authorization])},
          [self, stays = request.keep_alive()](WebResponse response) { self->Write(std::move(response), stays); });
    };
    plain_ ? http::async_read(stream_.next_layer(), buffer_, *parser_, then)
           : http::async_read(stream_, buffer_, *parser_, then);
  }

  void Write(WebResponse response, bool stays) {
    response_ = {};
    response_.result(response.status);
    response_.set(http::field::content_type, response.type);
    if (response.status == 401) response_.set(http::field::www_authenticate, "Basic realm=\"berth\"");
    response_.keep_alive(stays);
    response_.body() = std::move(response.body);
    response_.prepare_payload();
    const auto then = [self = shared_from_this(), stays](AsioError error, size_t /*bytes*/) {
      if (!error && stays) self->Read();
    };
    plain_ ? http::async_write(stream_.next_layer(), response_, then) : http::async_write(stream_, response_, then);
  }

  std::shared_ptr<asio::ssl::context> context_;
  asio::ssl::stream<tcp::socket> stream_;
  asio::steady_timer timer_;
  bool plain_;
  Deliver deliver_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

class BeastServer final : public WebServer {
 public:
  BeastServer(EventLoop& loop, Handler handler, bool plain) : loop_(loop), handler_(std::move(handler)), plain_(plain) {
    if (plain) context_ = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
    loop_.Watch(bell_.get(), EPOLLIN, [this](std::uint32_t /*events*/) { Handle(); });
  }

  ~BeastServer() override {
    loop_.Unwatch(bell_.get());
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  AsioError Open(const tcp::endpoint& endpoint) {
    AsioError error;
    if (acceptor_.is_open()) error = acceptor_.close(error);
    if (acceptor_.open(endpoint.protocol(), error) || acceptor_.set_option(tcp::acceptor::reuse_address(true), error) ||
        (endpoint.address().is_v6() && acceptor_.set_option(asio::ip::v6_only(false), error)) ||
        acceptor_.bind(endpoint, error) || acceptor_.listen(tcp::acceptor::max_listen_connections, error))
      return error;
    port_ = acceptor_.local_endpoint().port();
    Accept();
    thread_ = std::thread([this] { io_.run(); });
    return error;
  }

  Status SetCertificate(const std::string& certificate, const std::string& key) override {
    auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
    SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
    AsioError error;
    if (context->use_certificate_chain(asio::buffer(certificate), error) ||
        context->use_private_key(asio::buffer(key), asio::ssl::context::pem, error))
      return Fail("the certificate cannot be used: {}", error.message());
    asio::post(io_, [this, context] { context_ = context; });
    return {};
  }

  [[nodiscard]] int port() const override { return port_; }

 private:
  void Accept() {
    acceptor_.async_accept([this](AsioError error, tcp::socket socket) {
      if (error) std::this_thread::sleep_for(Duration(50));  // It is out of descriptors.
      if (!error && context_) Admit(std::move(socket));
      Accept();
    });
  }

  // At the limit, the connection that is nearest its deadline makes way, so that idle ones cannot lock others out.
  void Admit(tcp::socket socket) {
    std::erase_if(connections_, [](const auto& each) { return each.expired(); });
    if (std::ssize(connections_) >= kMaxWebConnections) {
      const auto first =
          std::ranges::min_element(connections_, {}, [](const auto& each) { return each.lock()->deadline(); });
      first->lock()->Close();
      connections_.erase(first);
    }
    AsioError ignored;
    ignored = socket.set_option(tcp::no_delay(true), ignored);
    const auto connection =
        std::make_shared<Connection>(std::move(socket), context_, plain_, [this](WebRequest request, Respond respond) {
          const std::lock_guard lock(mutex_);
          inbox_.emplace_back(std::move(request), std::move(respond));
          eventfd_write(bell_.get(), 1);
        });
    connections_.push_back(connection);
    connection->Start();
  }

  void Handle() {
    eventfd_t rings = 0;
    eventfd_read(bell_.get(), &rings);
    std::unique_lock lock(mutex_);
    auto inbox = std::exchange(inbox_, {});
    lock.unlock();
    for (auto& [request, write] : inbox) {
      // The connection moves back to its thread, so that it is never dropped on this one.
      handler_(request, [this, held = std::make_shared<Respond>(std::exchange(write, nullptr))](WebResponse response) {
        asio::post(io_, [finish = std::exchange(*held, nullptr), response = std::move(response)]() mutable {
          finish(std::move(response));
        });
      });
    }
  }

  EventLoop& loop_;
  Handler handler_;
  bool plain_;
  Fd bell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  int port_ = 0;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  std::shared_ptr<asio::ssl::context> context_;
  std::vector<std::weak_ptr<Connection>> connections_;
  std::mutex mutex_;
  std::vector<std::pair<WebRequest, Respond>> inbox_;  // The one member that both threads use.
  std::thread thread_;
};

}  // namespace

WebResponse Refusal(int status, std::string_view message) {
  return {status, ToJson(Value::Map({{"error", message}, {"message", message}}))};
}

Result<std::unique_ptr<WebServer>> WebServer::Listen(EventLoop& loop, const std::string& address, Handler handler,
                                                     bool plain) {
  const size_t colon = address.rfind(':');
  const auto port = colon == std::string::npos ? std::nullopt : ParseInt(address.substr(colon + 1));
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  AsioError error;
  const auto ip = asio::ip::make_address(host.empty() ? "::" : host, error);
  if (error || !port || *port < 0 || *port > 65535)
    return Fail("{} is not an address; write it as :9443 or 127.0.0.1:9443", Quoted(address));
  auto server = std::make_unique<BeastServer>(loop, std::move(handler), plain);
  error = server->Open({ip, static_cast<std::uint16_t>(*port)});
  if (error && host.empty()) error = server->Open({tcp::v4(), static_cast<std::uint16_t>(*port)});
  if (error) return Fail("cannot listen at {}: {}", address, error.message());
  return server;
}

}  // namespace berth::net
