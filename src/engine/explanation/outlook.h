// Works out when a workload is likely to start, by running a second engine forward from the present.
#pragma once

#include "engine/cluster.h"
#include "engine/explanation/advice.h"

namespace berth {

Outlook LookAhead(const Cluster& cluster, const Waiter& waiter);

}  // namespace berth
