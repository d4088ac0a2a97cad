#include "alarms/alarm.h"

#include <algorithm>

namespace berth::alarms {
namespace {

// Terraform's spelling of a field is taken too.
Field Either(const Field& spec, const char* name, const char* other) {
  if (!spec[other]) return spec[name];
  spec[other].Warn(fmt::format("{} is Terraform's spelling, and is read as {}; write that", other, name));
  return spec[other];
}

// Reads a duration written as "PT30M" or "30m".
std::optional<Duration> ReadPeriod(const Field& field) {
  if (!field) return std::nullopt;
  std::string text = Lower(field.value().text());
  const bool is_iso = text.starts_with('p');
  const bool has_months = is_iso && text.find('m') < text.find('t');
  if (is_iso) std::erase_if(text, [](char c) { return c == 'p' || c == 't'; });
  const auto period = ParseDuration(text);
  if (period && !has_months && *period <= std::chrono::days(30)) return *period;
  field.Error(fmt::format("{} cannot be {}; write it as PT30M or 30m, up to 30 days", field.name(),
                          Quoted(field.value().text())));
  return std::nullopt;
}

Time ReadMoment(const Field& field) {
  const auto time = ParseTime(field.Required().Text());
  if (!time && field.filled())
    field.Error(fmt::format("{} is not a time; write it as 2026-01-31T09:30:00Z", field.name()));
  return time.value_or(Time());
}

Destination ReadDestination(const Field& entry) {
  using enum Destination::Form;
  Destination destination;
  Field address = entry;
  if (entry.value().is_map()) {
    const std::vector<Field> members = entry.Members();
    if (members.size() != 1 || std::ranges::count(kDestinationForms, members.front().name()) == 0) {
      entry.Error("a destination has one key: webhook, slack, alertmanager or oci, as in `- webhook: https://...`");
      return destination;
    }
    destination.form = EnumNamed<Destination::Form>(kDestinationForms, members.front().name());
    address = members.front();
  }
  if (address.value().is_map()) {
    address.Expect("url urlFile tokenFile");
    for (const char* key : {"urlFile", "tokenFile"}) {
      if (address[key] && !address[key].Text().starts_with('/'))
        address[key].Error(fmt::format("{} must be an absolute path", key));
    }
    destination.url_file = address["urlFile"].Text();
    destination.token_file = address["tokenFile"].Text();
    if (!destination.url_file.empty()) {
      if (address["url"]) address["url"].Warn("url is not used beside urlFile; remove one");
      return destination;
    }
    address = address["url"];
  }
  destination.url = address.Required().Text();
  if (destination.url.starts_with("ocid1.")) destination.form = kOciTopic;
  if (destination.form == kOciTopic) {
    address.Warn("berth sends nothing to an OCI topic, which is only for `export terraform`; add a webhook");
  } else if (!destination.url.empty() &&
             (destination.url.ends_with("://") ||
              (!destination.url.starts_with("http://") && !destination.url.starts_with("https://")))) {
    address.Error("a destination's address begins with http:// or https://, and a host");
  }
  return destination;
}

std::string ReadSeverity(const Field& severity) {
  if (severity.value().text() != "INFORMATIONAL") return severity.Choice("WARNING CRITICAL ERROR INFO");
  severity.Warn("OCI has no severity INFORMATIONAL, so it is read as INFO; write that");
  return "INFO";
}

}  // namespace

Alarm ReadAlarm(const Field& object) {
  constexpr size_t kMaxDestinations = 20;
  const Field spec = object["spec"].Required();
  spec.Expect(
      "displayName query pendingDuration severity body destinations repeatNotificationDuration isEnabled suppression "
      "namespace resolution compartmentId metricCompartmentId display_name pending_duration "
      "repeat_notification_duration is_enabled compartment_id metric_compartment_id");
  Alarm alarm{.name = object["metadata"]["name"].Text(), .query_text = spec["query"].Required().Text()};
  alarm.title = Either(spec, "displayName", "display_name").Text(alarm.name);
  auto query = ParseQuery(alarm.query_text);
  if (!query && spec["query"].filled()) spec["query"].Error(query.error().message);
  alarm.query = std::move(query).value_or(Query{});
  for (const std::string& warning : alarm.query.warnings) spec["query"].Warn(warning);
  alarm.pending = ReadPeriod(Either(spec, "pendingDuration", "pending_duration")).value_or(std::chrono::minutes(1));
  alarm.repeat =
      ReadPeriod(Either(spec, "repeatNotificationDuration", "repeat_notification_duration")).value_or(Duration(0));
  alarm.severity = ReadSeverity(spec["severity"]);
  alarm.body = spec["body"].Text();
  alarm.enabled = Either(spec, "isEnabled", "is_enabled").Flag(true);
  alarm.compartment = Either(spec, "compartmentId", "compartment_id").Text();
  alarm.metric_compartment = Either(spec, "metricCompartmentId", "metric_compartment_id").Text(alarm.compartment);
  for (const Field& entry : spec["destinations"].Items()) alarm.destinations.push_back(ReadDestination(entry));
  if (alarm.destinations.size() > kMaxDestinations)
    spec["destinations"].Error(fmt::format("it has over {} destinations, which is the limit", kMaxDestinations));
  if (const Field quiet = spec["suppression"]) {
    quiet.Expect("timeSuppressFrom timeSuppressUntil description");
    alarm.quiet_from = ReadMoment(quiet["timeSuppressFrom"]);
    alarm.quiet_until = ReadMoment(quiet["timeSuppressUntil"]);
    if (alarm.quiet_until != Time() && alarm.quiet_until <= alarm.quiet_from)
      quiet["timeSuppressUntil"].Error("the suppression ends before it begins; swap the times");
  }
  if (const std::string ns = spec["namespace"].Text(); !ns.empty() && ns != "gpu_infrastructure_health")
    spec["namespace"].Warn(
        fmt::format("OCI has its GPU metrics in gpu_infrastructure_health, not in {}; write that", Quoted(ns)));
  if (spec["resolution"].value().text() != "1m")
    spec["resolution"].WarnUnhonoured("it judges the alarm at every reading");
  return alarm;
}

void CheckAlarms(const Loaded& loaded, Findings& findings) {
  for (const auto& [file, object] : loaded.manifests) {
    findings.SetFile(file);
    if (object["kind"].text() == "Alarm") ReadAlarm(Field(object, findings));
  }
}

void HideDestinations(Value& alarm) {
  RemoveAnnotation(alarm, "kubectl.kubernetes.io/last-applied-configuration");
  if (!alarm["spec"]["destinations"].is_list()) return;
  for (Value& entry : alarm.At("spec").At("destinations").items())
    entry = Value::Map({{entry.keys().empty() ? std::string("webhook") : entry.keys().front().name, "(hidden)"}});
}

std::string FormatIsoDuration(Duration duration) {
  const std::int64_t minutes = std::chrono::ceil<std::chrono::minutes>(duration).count();
  return minutes % 1440 == 0 ? fmt::format("P{}D", minutes / 1440)
         : minutes % 60 == 0 ? fmt::format("PT{}H", minutes / 60)
                             : fmt::format("PT{}M", minutes);
}

}  // namespace berth::alarms
