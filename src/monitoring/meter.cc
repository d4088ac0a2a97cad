#include "monitoring/meter.h"

namespace berth::monitoring {

void Meter::Open(UsageSession& session) {
  session.interval = store_.LastOf(session.usage_labels.run).value_or(session.interval);
}

void Meter::Note(const UsageSession& session) {
  if (session.interval.end > session.interval.start) store_.Put(session.usage_labels, session.interval);
}

void Meter::Book(UsageSession& session, Time until, Duration covered) {
  constexpr std::chrono::days kLongestGap(400);
  const double used = session.used();
  history::UsageInterval& interval = session.interval;
  while (interval.end < until) {
    const Time hour_ends = std::chrono::floor<std::chrono::hours>(interval.start) + std::chrono::hours(1);
    if (interval.end >= hour_ends) {
      Note(session);
      const Time start = std::max(interval.end, until - kLongestGap);
      interval = {start, start};
      continue;
    }
    const Time end = std::min(until, hour_ends);
    const double seconds = SecondsIn(end - std::max(interval.end, until - covered));
    interval.end = end;
    if (seconds <= 0) continue;
    // If only compute use is known, assumes that all the memory held was used.
    for (const HeldPart& part : session.parts) {
      const bool is_assumed = std::isnan(part.use.memory) && !std::isnan(used);
      interval.most_memory = std::fmax(interval.most_memory, is_assumed ? part.memory : part.use.memory);
    }
    if (std::isnan(used)) continue;
    interval.measured += session.usage_labels.gpus * seconds;
    interval.used += used * seconds;
  }
}

void Meter::Reprice(UsageSession& session, double price) {
  double& own = session.usage_labels.price;
  if (own == price || (std::isnan(own) && std::isnan(price))) return;
  Note(session);
  session.interval = {session.interval.end, session.interval.end};
  own = price;
}

double Meter::NoteLoss(const UsageSession& session, Time end) {
  const Duration lost = UnsavedPartOf(std::max(end - session.started, Duration(0)), session.checkpoint_every);
  if (lost > Duration(0)) store_.Lose(session.usage_labels.run, end - lost);
  return session.usage_labels.gpus * SecondsIn(lost);
}

void Meter::Close(UsageSession& session, Time end, Duration covered) {
  Book(session, end, covered);
  Note(session);
  if (std::max(session.interval.end, session.noted) > end) store_.Cut(session.usage_labels.run, end);
}

}  // namespace berth::monitoring
