// The monitor's part of /metrics.
#pragma once

#include "document/exposition.h"
#include "monitoring/monitor.h"

namespace berth::monitoring {

// Omits the cards that dcgm-exporter reports, so that none is counted twice.
void WriteUseMetrics(Monitor& monitor, Time now, Exposition& out);

}  // namespace berth::monitoring
