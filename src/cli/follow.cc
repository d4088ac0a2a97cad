#include "cli/follow.h"

#include <poll.h>

#include "cli/command.h"
#include "report/workload_state.h"

namespace berth::cli {

Result<std::optional<client::WatchEvent>> Follower::Next(int interrupt_fd) {
  while (true) {
    const Duration pause = BERTH_TRY(printer_->Poll());
    if (auto event = BERTH_TRY(watch_.Next(pause, interrupt_fd))) return event;
    pollfd interrupt{.fd = interrupt_fd, .events = POLLIN};
    if (poll(&interrupt, 1, 0) > 0) return std::nullopt;
  }
}

void Follower::TellOfEvictions(const Value& object) {
  if (const std::int64_t evictions = object["status"][kEvictions].AsInt();
      std::exchange(evictions_, evictions).value_or(evictions) < evictions)
    Tell(fmt::format("{} was evicted, and is {}: {}.", KeyOf(object).Title(),
                     AnnotationOf(object, kHeldAnnotation).empty() ? "back in its queue" : "held",
                     object["status"]["lastEviction"].text()));
}

Result<bool> Follower::Show(const client::WatchEvent& event) {
  const Value& object = event.object;
  TellOfEvictions(object);
  if (const std::string& warning = object["status"]["warning"].text();
      std::exchange(last_warning_, warning) != warning && !warning.empty())
    Tell(KeyOf(object).Title() + ": " + warning);
  const Value& waiting = object["status"]["waiting"];
  const std::string wait =
      waiting.is_null() || waiting["brief"].IsTrue() ? "" : report::Explain(object, SystemClock().Now());
  const std::string& subject = is_sweep_ ? waiting["reason"].text() : wait;
  const bool is_passed_over = is_sweep_ && (wait.empty() || object["status"]["ready"].AsInt() > 0);
  if (!is_passed_over && std::exchange(last_wait_, subject) != subject && !wait.empty())
    Tell(KeyOf(object).Title() + ": " + wait);

  bool all_opened = true;
  std::vector<Value> pods = object["kind"].text() == "Pod" ? std::vector{object} : event.pods;
  std::ranges::copy(std::exchange(unopened_, {}), std::inserter(pods, pods.begin()));
  for (const Value& pod : pods) {
    // The server or the pod can vanish between calls, so a log that fails to open is retried on the next two events.
    const Status opened = printer_->Open(pod);
    if (!opened && ++failures_[UidOf(pod)] > 2) return tl::unexpected(opened.error());
    if (!opened && is_sweep_) unopened_.push_back(pod);
    all_opened &= opened.has_value();
    BERTH_TRY(printer_->Observe(pod));
  }
  const bool over = all_opened && ((object.is_null() && event.pods.empty()) || HasFinished(object));
  if (over) BERTH_TRY(printer_->Finish());
  return over;
}

}  // namespace berth::cli
