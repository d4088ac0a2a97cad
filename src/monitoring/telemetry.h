// The readings of a node, as berth's agent and NVIDIA's dcgm-exporter send them.
#pragma once

#include "document/exposition.h"
#include "model/activity.h"
#include "model/telemetry.h"

namespace berth::monitoring {

inline constexpr int kReadingsPort = 9400;
inline constexpr const char* kReadingsRoute = "/readings";
inline constexpr const char* kTerminalsRoute = "/terminals";
inline constexpr const char* kMemoryRoute = "/memory";  // The bytes of host memory that each pod uses, by uid.

Value WriteReadings(const std::vector<CardReading>& cards);
std::vector<CardReading> ReadReadings(const Value& list);
Value WriteTerminals(const Terminals& terminals);
Activity TerminalsOfPod(const Value& terminals, const std::string& uid);

std::vector<CardReading> ReadDcgm(std::string_view text);
// Writes a card's metrics under dcgm-exporter's names. `labels` are the node's; `holder` is "namespace/pod" or "".
void WriteDcgm(const CardReading& card, MetricLabels labels, const std::string& holder, Exposition& out);

}  // namespace berth::monitoring
