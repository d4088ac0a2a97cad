#include "report/terraform_alarms.h"

#include <algorithm>

#include "report/terraform.h"

namespace berth::report {
namespace {

constexpr const char* kInstancesMark = "@INSTANCES@";

bool IsOcisInterval(Duration interval) {
  return interval % (interval <= std::chrono::hours(1) ? Duration(std::chrono::minutes(1)) : std::chrono::hours(1)) ==
         Duration(0);
}

// OCI's name for a metric dimension; "" if OCI has none.
std::string_view DimensionAtOci(std::string_view name) {
  if (name == "node") return "resourceDisplayName";
  return std::ranges::find(alarms::kDimensionNames, name) < alarms::kDimensionNames.begin() + alarms::kOciDimensions
             ? name
             : "";
}

// Adapts the query to OCI. Returns the filters that OCI lacks, which are replaced by a filter on instance ids.
Strings FitQuery(alarms::Query& query, const Field& field) {
  Strings dropped;
  for (alarms::QueryTerm& term : query.terms) {
    if (term.metric == alarms::Metric::kReclaimWarning)
      field.Error("OCI has no metric ReclaimWarning; leave this alarm out of the export");
    if (!IsOcisInterval(term.interval))
      field.Error("OCI takes an interval of whole minutes up to an hour, and of whole hours above that");
    if (term.statistic == alarms::Statistic::kAbsent && term.argument < 60)
      field.Error("OCI takes an absence of 1m to 3d");
    Strings own;
    for (alarms::QueryFilter& filter : term.filters) {
      if (DimensionAtOci(filter.dimension).empty())
        own.push_back(fmt::format("{} {} {}", filter.dimension, filter.sign, Quoted(filter.value)));
      filter.dimension = DimensionAtOci(filter.dimension);
      if (!filter.dimension.empty() && filter.sign == "!~") field.Error("OCI has no !~; use = or =~");
    }
    std::erase_if(term.filters, [](const alarms::QueryFilter& filter) { return filter.dimension.empty(); });
    if (own.empty()) continue;
    term.filters.push_back({"resourceId", "=~", kInstancesMark});
    if (!dropped.empty() && own != dropped)
      field.Error("one list of instances cannot stand for these different filters; make an alarm of each part");
    dropped = std::move(own);
  }
  for (size_t i = 0; query.grouping && i < query.grouping->size(); ++i) {
    std::string_view& name = (*query.grouping)[i];
    if (DimensionAtOci(name).empty()) field.Error(fmt::format("OCI cannot group by {}; group by resourceId", name));
    name = DimensionAtOci(name);
  }
  return dropped;
}

// Returns `value` if it is set. Otherwise declares a Terraform variable and returns a reference to it.
std::string ValueOrVariable(HclWriter& hcl, const std::string& value, const std::string& name, const char* type,
                            const std::string& description) {
  if (!value.empty()) return value;
  hcl.Open(fmt::format("variable \"{}\"", name));
  hcl.Set("description", HclText(description));
  hcl.Set("type", type);
  hcl.Close();
  return "var." + name;
}

}  // namespace

void WriteOciAlarm(HclWriter& hcl, const alarms::Alarm& alarm, const Field& spec) {
  constexpr std::chrono::minutes kMinute(1);
  const std::string name = NameInTerraform(alarm.name);
  if (alarm.pending < kMinute || alarm.pending > std::chrono::hours(1) || alarm.pending % kMinute != Duration(0))
    spec["pendingDuration"].Error("OCI takes a pendingDuration from PT1M to PT1H, in whole minutes");
  if (alarm.repeat % kMinute != Duration(0))
    spec["repeatNotificationDuration"].Error("OCI repeats once a minute at most, after whole minutes");
  alarms::Query query = alarm.query;
  const Strings dropped = FitQuery(query, spec["query"]);
  Strings topics;
  for (const alarms::Destination& destination : alarm.destinations) {
    if (destination.form == alarms::Destination::Form::kOciTopic) topics.push_back(destination.url);
  }
  const auto text = [](const std::string& given) { return given.empty() ? "" : HclText(given); };
  hcl.Comment(fmt::format("Alarm {}.", alarm.name));
  const std::string compartment = ValueOrVariable(hcl, text(alarm.compartment), name + "_compartment_id", "string",
                                                  "The compartment of the alarm and its instances");
  const std::string destinations = ValueOrVariable(hcl, topics.empty() ? "" : HclTexts(topics), name + "_topic_ids",
                                                   "list(string)", "The notification topics that it goes to");
  std::string expression = HclText(alarms::FormatQuery(query));
  if (!dropped.empty()) {
    spec["query"].Warn(
        fmt::format("OCI knows nothing of {}, so there the alarm watches the instances in var.{}_instance_ids",
                    Join(dropped, " or "), name));
    const std::string ids = ValueOrVariable(hcl, "", name + "_instance_ids", "list(string)",
                                            "The instances that stand for " + Join(dropped, ", "));
    for (size_t at = 0; (at = expression.find(kInstancesMark)) != std::string::npos;)
      expression.replace(at, std::strlen(kInstancesMark), fmt::format("${{join(\"|\", {})}}", ids));
  }
  hcl.Open(fmt::format(R"(resource "oci_monitoring_alarm" "{}")", name));
  hcl.Set("compartment_id", compartment);
  hcl.Set("metric_compartment_id", alarm.metric_compartment.empty() ? compartment : HclText(alarm.metric_compartment));
  hcl.Set("display_name", HclText(alarm.title));
  hcl.Set("is_enabled", alarm.enabled ? "true" : "false");
  hcl.Set("namespace", HclText("gpu_infrastructure_health"));
  hcl.Set("query", expression);
  hcl.Set("severity", HclText(alarm.severity));
  hcl.Set("pending_duration", HclText(alarms::FormatIsoDuration(alarm.pending)));
  if (alarm.repeat > Duration(0))
    hcl.Set("repeat_notification_duration", HclText(alarms::FormatIsoDuration(alarm.repeat)));
  hcl.Set("destinations", destinations);
  hcl.SetText("body", alarm.body);
  if (alarm.quiet_until > alarm.quiet_from) {
    hcl.Open("suppression");
    hcl.SetText("time_suppress_from", FormatTime(alarm.quiet_from));
    hcl.SetText("time_suppress_until", FormatTime(alarm.quiet_until));
    hcl.Close();
  }
  hcl.Close();
}

}  // namespace berth::report
