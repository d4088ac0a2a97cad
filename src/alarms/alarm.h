// An Alarm, with the fields of OCI's.
#pragma once

#include "alarms/mql.h"
#include "api/field.h"
#include "api/loaded.h"

namespace berth::alarms {

struct Destination {
  enum class Form : std::uint8_t { kWebhook, kSlack, kAlertmanager, kOciTopic };

  Form form = Form::kWebhook;
  std::string url;       // Or a topic's OCID.
  std::string url_file;  // Both are read at each delivery.
  std::string token_file;
};
inline constexpr std::array<std::string_view, 4> kDestinationForms{"webhook", "slack", "alertmanager", "oci"};

struct Alarm {
  std::string name;
  std::string title;
  std::string query_text;
  Query query;
  Duration pending{};
  Duration repeat{};  // Zero for never.
  std::string severity;
  std::string body;
  std::vector<Destination> destinations;
  bool enabled = true;
  Time quiet_from;  // Between the two, no firing is told of.
  Time quiet_until;
  std::string compartment;  // Both only for OCI.
  std::string metric_compartment;
  std::string fault;

  // What it has found holds only as long as this stays the same.
  [[nodiscard]] std::string id() const { return fmt::format("{}/{:x}", name, StableHash(FormatQuery(query))); }
};

Alarm ReadAlarm(const Field& object);
void CheckAlarms(const Loaded& loaded, Findings& findings);
// An address can be a secret, as Slack's is.
void HideDestinations(Value& alarm);
// "PT30M"
std::string FormatIsoDuration(Duration duration);

}  // namespace berth::alarms
