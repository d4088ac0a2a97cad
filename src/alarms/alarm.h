// The Alarm object, whose fields follow those of an OCI Monitoring alarm.
#pragma once

#include "alarms/mql.h"
#include "api/field.h"
#include "api/loaded.h"

namespace berth::alarms {

struct Destination {
  enum class Form : std::uint8_t { kWebhook, kSlack, kAlertmanager, kOciTopic };

  Form form = Form::kWebhook;
  std::string url;       // A URL, or the OCID of an OCI topic.
  std::string url_file;  // This file and token_file are read at each delivery.
  std::string token_file;
};
inline constexpr std::array<std::string_view, 4> kDestinationForms{"webhook", "slack", "alertmanager", "oci"};

struct Alarm {
  std::string name;
  std::string title;
  std::string query_text;
  Query query;
  Duration pending{};
  Duration repeat{};  // Interval between repeat notifications; zero for never.
  std::string severity;
  std::string body;
  std::vector<Destination> destinations;
  bool enabled = true;
  Time quiet_from;  // No firing notification is sent from then until quiet_until.
  Time quiet_until;
  std::string compartment;  // This and metric_compartment are only for export to OCI.
  std::string metric_compartment;
  std::string fault;

  // The key of the alarm's state. It includes the query, so editing the query resets the state.
  [[nodiscard]] std::string id() const { return fmt::format("{}/{:x}", name, StableHash(FormatQuery(query))); }
};

Alarm ReadAlarm(const Field& object);
void CheckAlarms(const Loaded& loaded, Findings& findings);
// Redacts the destinations, since an address can be a secret, as a Slack webhook URL is.
void HideDestinations(Value& alarm);
// Formats as ISO 8601, such as "PT30M".
std::string FormatIsoDuration(Duration duration);

}  // namespace berth::alarms
