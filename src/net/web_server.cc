#include "net/web_server.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <future>

#include "document/json.h"
#include "net/http_connection.h"

namespace berth::net {

WebResponse Refusal(int status, std::string_view message) {
  return {status, ToJson(Value::Map({{"error", message}, {"message", message}}))};
}

Result<std::unique_ptr<WebServer>> WebServer::Listen(EventLoop& loop, const std::string& address, Handler handler,
                                                     bool plain) {
  auto listener = BERTH_TRY(Listener::Open(address, "", ""));
  std::unique_ptr<WebServer> server(new WebServer(loop, std::move(handler), std::move(listener)));
  if (plain) server->Start();
  return server;
}

WebServer::WebServer(EventLoop& loop, Handler handler, std::unique_ptr<Listener> listener)
    : loop_(loop),
      handler_(std::move(handler)),
      wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      listener_(std::move(listener)) {
  loop_.Watch(wakeup_.get(), EPOLLIN, [this](std::uint32_t /*events*/) { HandleQueued(); });
}

WebServer::~WebServer() {
  loop_.Unwatch(wakeup_.get());
  closing_ = true;
}

void WebServer::Start() {
  if (std::exchange(started_, true)) return;
  listener_->Start(
      [this](std::unique_ptr<ByteStream> stream, Listener::Activity& activity) { Serve(std::move(stream), activity); },
      kMaxWebConnections);
}

Status WebServer::SetCertificate(const std::string& certificate, const std::string& key) {
  listener_->SetIdentity(BERTH_TRY(MakeTlsIdentity(certificate, key)));
  Start();
  return {};
}

void WebServer::Serve(std::unique_ptr<ByteStream> stream, Listener::Activity& activity) {
  constexpr Seconds kIdleTimeout(120);  // Longer than the API server keeps an idle connection.
  HttpConnection connection(std::move(stream));
  while (const auto head = connection.ReadRequest(kIdleTimeout)) {
    activity.last_request = Uptime();
    std::optional<WebResponse> response;
    if (std::cmp_greater(ParseInt(head->Get("Content-Length")).value_or(0), kMaxWebRequestBytes)) {
      response = Refusal(413, "the request is too large");
    } else if (auto body = connection.ReadBody(kMaxWebRequestBytes, kIdleTimeout)) {
      activity.last_request = Uptime();
      response = AskLoop({head->method, head->target, std::move(*body), head->Get("Authorization")});
    } else {
      response = Refusal(400, body.error().message);
    }
    if (!response) return;
    Page page{response->status, response->type, std::move(response->body)};
    if (page.status == 401) page.headers.emplace_back("WWW-Authenticate", "Basic realm=\"berth\"");
    if (!connection.Answer(*head, page)) return;
  }
}

std::optional<WebResponse> WebServer::AskLoop(WebRequest request) try {
  auto promise = std::make_shared<std::promise<WebResponse>>();
  std::future<WebResponse> response = promise->get_future();
  {
    const std::lock_guard lock(mutex_);
    queued_.emplace_back(std::move(request),
                         [promise = std::move(promise)](WebResponse given) { promise->set_value(std::move(given)); });
  }
  eventfd_write(wakeup_.get(), 1);
  while (response.wait_for(Duration(100)) != std::future_status::ready) {
    if (closing_) return std::nullopt;
  }
  return response.get();
} catch (const std::future_error&) {  // The handler dropped the request.
  return std::nullopt;
}

void WebServer::HandleQueued() {
  eventfd_t count = 0;
  eventfd_read(wakeup_.get(), &count);
  std::unique_lock lock(mutex_);
  const auto queued = std::exchange(queued_, {});
  lock.unlock();
  for (const auto& [request, respond] : queued) handler_(request, respond);
}

}  // namespace berth::net
