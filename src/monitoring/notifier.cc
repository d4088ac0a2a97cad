#include "monitoring/notifier.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "document/json.h"

namespace berth::monitoring {
namespace {

constexpr Seconds kPatience(15);
constexpr Seconds kLongestPause(60);

}  // namespace

Notifier::~Notifier() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  eventfd_write(wakeup_.get(), 1);
  thread_.join();
}

void Notifier::Wake() {
  if (!thread_.joinable()) {
    wakeup_ = Fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    thread_ = std::thread([this] { Work(); });
  }
  eventfd_write(wakeup_.get(), 1);
}

void Notifier::Work() {
  EventLoop loop;
  loop.Watch(wakeup_.get(), EPOLLIN, [this](std::uint32_t /*events*/) {
    eventfd_t rings = 0;
    eventfd_read(wakeup_.get(), &rings);
  });
  const auto http = net::HttpClient::Make(loop);
  while (!stopping_) {
    Duration pause = std::chrono::hours(1);
    for (const history::Notification& notification : store_.NextNotifications()) {
      if (Uptime() >= busy_until_[notification.destination]) {
        busy_until_[notification.destination] = Uptime() + 2 * kPatience;
        const Status sent = http ? Send(**http, notification) : tl::unexpected(http.error());
        if (!sent) Conclude(notification, 0, sent.error().message);
      }
      pause = std::min(pause, busy_until_[notification.destination] - Uptime());
    }
    loop.Turn(std::max(pause, Duration(0)));
  }
}

Status Notifier::Send(net::HttpClient& http, const history::Notification& notification) {
  const Value to = BERTH_TRY(ParseJson(notification.destination));
  const auto read = [&](const char* key) -> Result<std::string> {
    return std::string(Trim(BERTH_TRY(ReadFile(to[key].text(), kMebibyte))));
  };
  net::HttpRequest request{"POST", to["url"].text(), {"Content-Type: application/json"}, notification.body, kPatience};
  if (!to["urlFile"].text().empty()) request.url = BERTH_TRY(read("urlFile"));
  if (!request.url.starts_with("http://") && !request.url.starts_with("https://"))
    return Fail("its address does not begin with http:// or https://");
  if (to["form"].text() == "alertmanager" && !request.url.ends_with("/alerts"))
    request.url = request.url.substr(0, request.url.find_last_not_of('/') + 1) + "/api/v2/alerts";
  if (!to["tokenFile"].text().empty())
    request.headers.push_back("Authorization: Bearer " + Split(BERTH_TRY(read("tokenFile")), '\n').front());
  request.transport = std::make_shared<const net::Transport>();
  request.on_data = [](std::string_view /*data*/) { return true; };
  http.Start(std::move(request), this, [this, notification](const net::HttpResponse& response) {
    const bool is_accepted = response.status / 100 == 2;
    Conclude(notification, response.status,
             is_accepted            ? ""
             : response.status != 0 ? fmt::format("it answered {}", response.status)
                                    : response.error);
  });
  return {};
}

void Notifier::Conclude(const history::Notification& notification, int status, const std::string& error) {
  // A notification that can never be accepted must not block later ones.
  constexpr int kTriesOfRefused = 3;
  const bool is_hopeless =
      SystemClock().Now() - notification.written > std::chrono::days(1) ||
      ((status == 400 || status == 413 || status == 422) && notification.tries + 1 >= kTriesOfRefused);
  const std::string why =
      fmt::format("{}: {}", ParseJson(notification.destination).value_or(Value())["form"].text(), error);
  if (!error.empty() && (is_hopeless || notification.tries == 0))
    LogWarning(fmt::format("a message of alarm {} is {}: {}", notification.alarm,
                           is_hopeless ? "dropped" : "not delivered yet", why));
  const bool is_over = error.empty() || is_hopeless;
  // If the store cannot be written, the notification is still there, and must not be sent without pause.
  const bool is_gone = is_over && store_.Remove(notification.number);
  if (!is_over) store_.NoteFailure(notification.number, why);
  busy_until_[notification.destination] =
      Uptime() + (is_gone   ? Duration(0)
                  : is_over ? kLongestPause
                            : std::min<Duration>(Backoff(notification.tries + 1), kLongestPause));
}

}  // namespace berth::monitoring
