#include "alarms/evaluator.h"

#include <algorithm>

namespace berth::alarms {
namespace {

std::string GroupNameOf(const std::vector<std::string_view>& grouping, const Dimensions& dimensions) {
  Strings parts;
  for (const std::string_view name : grouping) {
    const auto found = std::ranges::find(dimensions, name, &Dimensions::value_type::first);
    parts.push_back(fmt::format("{}={}", name, found == dimensions.end() ? "" : found->second));
  }
  // Jobs in different namespaces may have the same name.
  const auto ns = std::ranges::find(dimensions, "namespace", &Dimensions::value_type::first);
  const bool needs_namespace = std::ranges::count(grouping, "job") + std::ranges::count(grouping, "pod") > 0 &&
                               std::ranges::count(grouping, "namespace") == 0;
  if (needs_namespace && ns != dimensions.end()) parts.push_back("namespace=" + ns->second);
  return parts.empty() ? "all cards" : Join(parts, ", ");
}

std::uint8_t TermsPassed(const Query& query, const Dimensions& dimensions) {
  std::uint8_t terms = 0;
  for (size_t i = 0; i < query.terms.size(); ++i) {
    if (std::ranges::all_of(query.terms[i].filters,
                            [&](const QueryFilter& filter) { return filter.Passes(dimensions); }))
      terms |= 1U << i;
  }
  return terms;
}

bool Adds(Statistic statistic) {
  return statistic == Statistic::kSum || statistic == Statistic::kCount || statistic == Statistic::kIncrement ||
         statistic == Statistic::kRate;
}

}  // namespace

void AlarmEvaluator::SetAlarms(std::vector<Alarm> alarms) {
  for (auto& [id, watched] : watched_) Loosen(id, watched);
  for (const Rule& rule : rules_) {
    for (const auto& [name, group] : rule.groups) {
      if (group.alarm_status.lasts()) loose_[{rule.id, name}] = group.alarm_status;
    }
  }
  watched_.clear();
  rules_.clear();
  gauges_ = Gauges(period_);
  alarms_ = std::move(alarms);
  for (const Alarm& alarm : alarms_) {
    Rule& rule = rules_.emplace_back(Rule{alarm.id()});
    for (size_t i = 0; i < alarm.query.terms.size(); ++i) rule.gauges[i] = gauges_.Want(alarm.query.terms[i]);
  }
  totals_.assign(alarms_.size(), {});
}

void AlarmEvaluator::Loosen(const std::string& id, Watched& watched) {
  for (size_t alarm = 0; alarm < watched.statuses.size(); ++alarm) {
    if (watched.statuses[alarm].lasts()) loose_[{rules_[alarm].id, id}] = watched.statuses[alarm];
  }
  watched = {};
}

AlarmStatus AlarmEvaluator::Claim(const std::string& alarm, const std::string& subject) {
  if (loose_.empty()) return {};
  const auto entry = loose_.extract({alarm, subject});
  return entry ? entry.mapped() : AlarmStatus{};
}

void AlarmEvaluator::Link(const std::string& id, const Subject& subject, Watched& watched) {
  Loosen(id, watched);
  watched.version = subject.version;
  watched.statuses.resize(alarms_.size());
  for (const auto& [key, stream] : subject.streams) {
    watched.series.push_back(&stream.series);
    for (size_t alarm = 0; alarm < alarms_.size(); ++alarm) {
      const Query& query = alarms_[alarm].query;
      if (watched.terms.emplace_back(TermsPassed(query, stream.dimensions)) == 0) continue;
      AlarmStatus* alarm_status = &watched.statuses[alarm];
      std::string name = query.grouping ? GroupNameOf(*query.grouping, stream.dimensions) : "";
      if (query.grouping) alarm_status = &watched.groups.emplace_back(&rules_[alarm].groups[name])->alarm_status;
      if (!alarm_status->lasts()) *alarm_status = Claim(rules_[alarm].id, query.grouping ? name : id);
    }
  }
}

// Evaluates the query's && and || terms. If some data is missing, the other terms may still decide the result.
template <class ValueOf>
AlarmEvaluator::Finding AlarmEvaluator::Judge(const Query& query, std::uint8_t terms, ValueOf value_of) {
  Finding whole{Judgement::kClear};
  for (size_t i = 0; i < query.terms.size() && whole.judgement != Judgement::kBreach;) {
    Finding all{Judgement::kBreach, value_of(i)};
    do {
      const float value = value_of(i);
      if ((terms >> i & 1U) == 0 || (!std::isnan(value) && !query.terms[i].Holds(value))) {
        all.judgement = Judgement::kClear;
      } else if (std::isnan(value) && all.judgement == Judgement::kBreach) {
        all.judgement = Judgement::kNoData;
      }
      ++i;
    } while (i < query.terms.size() && !query.terms[i].begins_alternative);
    if (all.judgement != Judgement::kClear || (whole.judgement == Judgement::kClear && std::isnan(whole.value)))
      whole = all;
  }
  return whole;
}

void AlarmEvaluator::Join(Group& group, size_t alarm, std::uint8_t terms, const std::vector<float>& values,
                          const std::string& subject) const {
  group.is_mixed |= group.about != nullptr && group.about != &subject;
  group.about = &subject;
  group.terms |= terms;
  for (size_t i = 0; i < alarms_[alarm].query.terms.size(); ++i) {
    const float value = values[rules_[alarm].gauges[i]];
    if ((terms >> i & 1U) == 0 || std::isnan(value)) continue;
    const Statistic statistic = alarms_[alarm].query.terms[i].statistic;
    float& own = group.values[i];
    own = group.counts[i]++ == 0                                            ? value
          : statistic == Statistic::kMin || statistic == Statistic::kAbsent ? std::min(own, value)
          : statistic == Statistic::kMax                                    ? std::max(own, value)
          : Adds(statistic)                                                 ? own + value
                            : own + (value - own) / static_cast<float>(group.counts[i]);
  }
}

void AlarmEvaluator::Look(const std::string& id, Watched& watched) {
  findings_.assign(alarms_.size(), std::nullopt);
  auto terms = watched.terms.begin();
  auto group = watched.groups.begin();
  Tick age = 0;
  for (const Series* series : watched.series) {
    const std::vector<float>& values = gauges_.Read(*series);
    age = std::max(age, series->age());
    for (size_t alarm = 0; alarm < alarms_.size(); ++alarm, ++terms) {
      if (*terms == 0) continue;
      const Query& query = alarms_[alarm].query;
      if (query.grouping) {
        Join(**group++, alarm, *terms, values, id);
      } else if (std::optional<Finding>& worst = findings_[alarm]; !worst || worst->judgement != Judgement::kBreach) {
        const Finding finding = Judge(query, *terms, [&](size_t i) { return values[rules_[alarm].gauges[i]]; });
        // A firing alarm must not clear on partial data: the card that triggered it may be the one with no data.
        const bool is_in_doubt = worst && watched.statuses[alarm].is_told &&
                                 std::min(finding.judgement, worst->judgement) == Judgement::kNoData;
        worst = finding.judgement == Judgement::kBreach || !worst ? finding
                : is_in_doubt                                     ? Finding{}
                : finding.judgement > worst->judgement            ? finding
                                                                  : *worst;
      }
    }
  }
  for (size_t alarm = 0; alarm < alarms_.size(); ++alarm) {
    if (findings_[alarm]) Advance(alarm, watched.statuses[alarm], *findings_[alarm], id, id, age);
  }
}

void AlarmEvaluator::JudgeGroups(size_t alarm) {
  static const std::string kMany;
  Rule& rule = rules_[alarm];
  for (auto entry = rule.groups.begin(); entry != rule.groups.end();) {
    auto& [name, group] = *entry;
    if (group.about == nullptr) {
      if (group.alarm_status.lasts()) loose_[{rule.id, name}] = group.alarm_status;
      entry = rule.groups.erase(entry);
      continue;
    }
    const Finding finding = Judge(alarms_[alarm].query, group.terms,
                                  [&own = group](size_t i) { return own.counts[i] > 0 ? own.values[i] : NAN; });
    Advance(alarm, group.alarm_status, finding, name, group.is_mixed ? kMany : *group.about, 1);
    group = {group.alarm_status};
    ++entry;
  }
}

void AlarmEvaluator::Advance(size_t alarm, AlarmStatus& alarm_status, Finding finding, const std::string& subject,
                             const std::string& about, Tick age) {
  const AlarmStatus before = alarm_status;
  NoticeType notice = NoticeType::kNone;
  if (finding.judgement != Judgement::kNoData || !lenient_ || !alarm_status.lasts()) {
    // A new stream's first sample may not cover a whole period, so its pending time starts now.
    notice = alarm_status.Advance(alarms_[alarm], finding.judgement, age > 1 ? now_ - period_ : now_, now_);
    alarm_status.value = finding.value;
  }
  if (notice != NoticeType::kNone || (alarm_status.state != before.state && (alarm_status.lasts() || before.lasts())))
    changes_.push_back({rules_[alarm].id, subject, about, alarm_status, notice});
  AlarmTotals& totals = totals_[alarm];
  if (static_cast<size_t>(totals.counts[static_cast<size_t>(alarm_status.state)]++) < AlarmTotals::kMaxNamed &&
      alarm_status.state >= AlarmState::kPending)
    totals.named.push_back({rules_[alarm].id, subject, about, alarm_status});
}

std::vector<AlarmChange> AlarmEvaluator::Round(const Subjects& subjects, Time now, bool lenient) {
  now_ = now;
  lenient_ = lenient;
  totals_.assign(alarms_.size(), {});
  auto watched = watched_.begin();
  const auto drop_before = [&](const std::string* id) {
    for (; watched != watched_.end() && (id == nullptr || watched->first < *id); watched = watched_.erase(watched))
      Loosen(watched->first, watched->second);
  };
  for (auto subject = subjects.begin(); subject != subjects.end() && !alarms_.empty(); ++subject, ++watched) {
    const std::string& id = subject->first;
    drop_before(&id);
    const bool is_new = watched == watched_.end() || watched->first != id;
    if (is_new) watched = watched_.emplace_hint(watched, id, Watched{});
    if (is_new || watched->second.version != subject->second.version) Link(id, subject->second, watched->second);
    Look(watched->first, watched->second);
  }
  drop_before(nullptr);
  for (size_t alarm = 0; alarm < alarms_.size(); ++alarm) JudgeGroups(alarm);
  // Clears statuses whose subject is gone, except just after startup, when its streams may be yet to appear.
  for (auto& [key, alarm_status] : lenient ? decltype(loose_)() : std::exchange(loose_, {})) {
    const NoticeType notice = std::exchange(alarm_status.is_told, false) ? NoticeType::kCleared : NoticeType::kNone;
    alarm_status.state = AlarmState::kOk;
    changes_.push_back({key.first, key.second, "", alarm_status, notice, true});
  }
  return std::exchange(changes_, {});
}

std::vector<AlarmChange> AlarmEvaluator::Skip(Duration gap) {
  SetAlarms(std::vector(alarms_));
  std::vector<AlarmChange> changes;
  for (auto& [key, alarm_status] : loose_) {
    if (alarm_status.state != AlarmState::kPending) continue;
    alarm_status.since += gap;
    changes.push_back({key.first, key.second, "", alarm_status});
  }
  return changes;
}

}  // namespace berth::alarms
