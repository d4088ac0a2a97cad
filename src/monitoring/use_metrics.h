// The monitor's part of /metrics.
#pragma once

#include "document/exposition.h"
#include "monitoring/monitor.h"

namespace berth::monitoring {

// Cards that dcgm-exporter tells of are left to it, so that none is counted twice.
void WriteUseMetrics(Monitor& monitor, Time now, Exposition& out);

}  // namespace berth::monitoring
