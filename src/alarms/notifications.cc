#include "alarms/notifications.h"

#include <algorithm>

#include "document/figures.h"

namespace berth::alarms {
namespace {

// Names the subject, as in "job/train of ada, in namespace default".
std::string Introduce(const Value& subject) {
  if (subject["job"].is_null()) return subject["name"].text();
  return fmt::format("{}{}, in namespace {}", subject["job"].text(),
                     subject["owner"].text().empty() ? "" : " of " + subject["owner"].text(),
                     subject["namespace"].text());
}

std::string Sentence(const Alarm& alarm, const Notice& notice, Time now) {
  const Value& subject = notice.subject;
  const QueryTerm* term = alarm.query.terms.size() == 1 ? &alarm.query.terms.front() : nullptr;
  std::string what = term == nullptr
                         ? "its condition holds"
                         : fmt::format("{} is {}", kMetricNames[static_cast<size_t>(term->metric)],
                                       term->statistic == Statistic::kAbsent || std::isnan(notice.alarm_status.value)
                                           ? "missing"
                                           : Figure(notice.alarm_status.value, 1).text());
  if (notice.type == NoticeType::kCleared) {
    what = notice.is_gone ? "it has no such cards any more, or the alarm has changed" : "its condition holds no more";
  } else {
    what += fmt::format(", after {} in that condition", FormatDuration(now - notice.alarm_status.since));
  }
  return fmt::format(
      "{}: {}.{}{}", Introduce(subject), what,
      subject["cost"].is_null() ? "" : fmt::format(" It has cost ${:.2f} so far.", FigureIn(subject["cost"])),
      subject["simulated"].IsTrue() ? " The GPUs are simulated." : "");
}

Value ForWebhook(const Alarm& alarm, const Notice& notice, Time now) {
  constexpr std::array kTypes{"", "OK_TO_FIRING", "REPEAT", "FIRING_TO_OK"};
  const std::string incident =
      fmt::format("{} {} {}", alarm.name, notice.key, notice.alarm_status.since.time_since_epoch().count());
  const std::string message = fmt::format("{} {}", now.time_since_epoch().count(), incident);
  Value body = Value::Map({{"id", FormatUuid(StableHash(message), StableHash(incident))},
                           {"dedupeKey", fmt::format("{:016x}", StableHash(incident))},
                           {"type", kTypes[static_cast<size_t>(notice.type)]},
                           {"state", notice.type == NoticeType::kCleared ? "OK" : "FIRING"},
                           {"alarm", alarm.name},
                           {"title", alarm.title},
                           {"severity", alarm.severity},
                           {"body", alarm.body},
                           {"query", alarm.query_text},
                           {"message", Sentence(alarm, notice, now)},
                           {"value", notice.is_gone ? Value() : Figure(notice.alarm_status.value, 1)},
                           {"since", FormatTime(notice.alarm_status.since)},
                           {"timestamp", FormatTime(now)}});
  for (const Value::Key& key : notice.subject.keys())
    body.At(key.name == "name" ? "subject" : key.name) = notice.subject[key.name];
  return body;
}

// Escapes Slack markup, so that a name cannot become a mention or a link.
std::string EscapeForSlack(std::string text) {
  for (const auto& [sign, entity] : {std::pair('&', "&amp;"), {'<', "&lt;"}, {'>', "&gt;"}})
    text = Join(Split(text, sign), entity);
  return text;
}

std::vector<Value> ForSlack(const Alarm& alarm, const std::vector<Notice>& notices, Time now) {
  constexpr size_t kMaxLines = 20;
  std::vector<Value> bodies;
  for (const bool cleared : {false, true}) {
    Strings lines;
    size_t count = 0;
    for (const Notice& notice : notices) {
      if ((notice.type == NoticeType::kCleared) == cleared && ++count <= kMaxLines)
        lines.push_back(Sentence(alarm, notice, now));
    }
    if (count == 0) continue;
    if (count > kMaxLines) lines.push_back(fmt::format("And {} more.", count - kMaxLines));
    if (!cleared && !alarm.body.empty()) lines.push_back(alarm.body);
    const std::string state = cleared ? "OK" : fmt::format("FIRING ({})", alarm.severity);
    bodies.push_back(
        Value::Map({{"text", EscapeForSlack(fmt::format("*{}: {}*\n{}", state, alarm.title, Join(lines, "\n")))}}));
  }
  return bodies;
}

Value ForAlertmanager(const Alarm& alarm, const Notice& notice, Time now) {
  constexpr std::chrono::hours kLife(1);  // Long enough that alerts do not expire while berth restarts.
  Value labels =
      Value::Map({{"alertname", alarm.name}, {"severity", Lower(alarm.severity)}, {"subject", notice.subject["name"]}});
  for (const auto& [label, key] :
       {std::pair("workload", "job"), {"namespace", "namespace"}, {"owner", "owner"}, {"queue", "queue"}}) {
    if (!notice.subject[key].text().empty()) labels.At(label) = notice.subject[key];
  }
  return Value::Map({{"labels", labels},
                     {"annotations", Value::Map({{"summary", Sentence(alarm, notice, now)},
                                                 {"description", alarm.body},
                                                 {"query", alarm.query_text}})},
                     {"startsAt", FormatTime(notice.alarm_status.since)},
                     {"endsAt", FormatTime(notice.type == NoticeType::kCleared ? now : now + kLife)}});
}

}  // namespace

std::vector<Value> BodiesFor(const Alarm& alarm, Destination::Form form, const std::vector<Notice>& notices, Time now) {
  constexpr size_t kMaxAlerts = 200;
  if (form == Destination::Form::kSlack) return ForSlack(alarm, notices, now);
  std::vector<Value> bodies;
  for (const Notice& notice : notices) {
    if (form == Destination::Form::kWebhook) bodies.push_back(ForWebhook(alarm, notice, now));
    if (form != Destination::Form::kAlertmanager) continue;
    if (bodies.empty() || bodies.back().items().size() == kMaxAlerts) bodies.push_back(Value::List());
    bodies.back().Append(ForAlertmanager(alarm, notice, now));
  }
  return bodies;
}

}  // namespace berth::alarms
