#include "manifest/core/usage_limit.h"

#include <algorithm>
#include <cmath>

#include "document/figures.h"

namespace berth::manifest {
namespace {

Duration ReadRunTime(const Field& field) {
  constexpr std::chrono::days kLongest(3650);
  if (!field) return {};
  const auto time = ParseDuration(field.Text());
  if (time && *time >= Seconds(1) && *time <= kLongest) return *time;
  field.Error(time ? fmt::format("{} must be from 1s to 3650d", field.name()) : time.error().message);
  return {};
}

void ReadBudget(const Field& monthly, UsageLimit& limit) {
  monthly.Expect("gpuHours dollars whenSpent");
  limit.monthly_gpu_hours = monthly["gpuHours"].Integer(0, kMaxInt32);
  if (const Field dollars = monthly["dollars"]) {
    const auto cost = ParseMoney(dollars.value().text());
    if (cost) limit.monthly_cost = *cost;
    if (!cost) dollars.Error(cost.error().message);
  }
  limit.then_guest = monthly["whenSpent"].Choice("Wait Guest") == "Guest";
  if (monthly && !monthly["gpuHours"] && !monthly["dollars"]) monthly.Error("give it gpuHours or dollars");
}

// A figure that is missing or absurd counts as none.
double AmountAt(const Value& number) { return std::isfinite(FigureIn(number)) ? std::max(FigureIn(number), 0.0) : 0; }

}  // namespace

UsageLimit ReadUsageLimit(const Field& object) {
  constexpr size_t kMaxUsers = 10'000;
  const Field spec = object["spec"].Required();
  spec.Expect("users clusterQueue namespace localQueue gpus defaultTime maxTime monthly");
  UsageLimit limit{.ns = spec["namespace"].Text(spec["localQueue"] ? "default" : ""),
                   .local_queue = spec["localQueue"].Text(),
                   .cluster_queue = spec["clusterQueue"].Text(),
                   .users = spec["users"].Texts(),
                   .default_time = ReadRunTime(spec["defaultTime"]),
                   .max_time = ReadRunTime(spec["maxTime"])};
  if (limit.users.size() > kMaxUsers)
    spec["users"].Error(fmt::format(R"(it names over {} users, which is the limit; "*" stands for each)", kMaxUsers));
  if (std::ranges::any_of(limit.users, [](const std::string& user) { return user.starts_with('%'); }))
    spec["users"].Error("a limit takes no groups; name their users, or limit the group's queue");
  if (const auto gpus = spec["gpus"].Integer(0, kMaxInt32)) limit.milli_gpus = *gpus * kMilli;
  if (limit.max_time > Duration(0) && limit.default_time > limit.max_time) {
    spec["defaultTime"].Error("defaultTime is over maxTime; lower it");
    limit.default_time = limit.max_time;
  }
  ReadBudget(spec["monthly"], limit);
  if (spec && !spec["gpus"] && !spec["defaultTime"] && !spec["maxTime"] && !spec["monthly"])
    spec.Warn("this limits nothing; give it gpus, defaultTime, maxTime or monthly");
  return limit;
}

Value WriteLimitUse(const std::vector<LimitUse>& uses) {
  Value list = Value::List();
  for (const auto& [user, milli_gpus, spend] : uses) {
    list.Append(Value::Map({{"user", user},
                            {"gpus", Figure(static_cast<double>(milli_gpus) / kMilli)},
                            {"gpuHours", Figure(spend.gpu_hours, 2)},
                            {"dollars", Figure(spend.dollars, 2)}}));
  }
  return list;
}

Value WriteUseRecord(const UseRecord& record) {
  constexpr int kDecimals = 7;
  Value stored = Value::Map({{"version", 1}, {"asOfMs", record.as_of.time_since_epoch().count()}});
  for (const auto& [of, spend] : record.spend) {
    stored.At("spend").Append(Value::List({of.ns, of.local_queue, of.cluster_queue, of.user,
                                           Figure(spend.gpu_hours, kDecimals), Figure(spend.dollars, kDecimals)}));
  }
  for (const auto& [ns, queue, gpus] : record.past_use)
    stored.At("pastUse").Append(Value::List({ns, queue, Figure(gpus, kDecimals)}));
  return stored;
}

UseRecord ReadUseRecord(const Value& stored) {
  UseRecord record{Time(Duration(stored["asOfMs"].AsInt()))};
  for (const Value& row : stored["spend"].items()) {
    if (const std::vector<Value>& cells = row.items(); cells.size() >= 6)
      record.spend.push_back({{cells[0].text(), cells[1].text(), cells[2].text(), cells[3].text()},
                              {AmountAt(cells[4]), AmountAt(cells[5])}});
  }
  for (const Value& row : stored["pastUse"].items()) {
    if (const std::vector<Value>& cells = row.items(); cells.size() >= 3)
      record.past_use.push_back({cells[0].text(), cells[1].text(), AmountAt(cells[2])});
  }
  return record;
}

}  // namespace berth::manifest
