// Alarms as OCI's own, which watch its instances and know nothing of jobs.
#pragma once

#include "alarms/alarm.h"
#include "report/hcl.h"

namespace berth::report {

// Reports at `spec` what OCI would refuse, and what the export changes.
void WriteOciAlarm(HclWriter& hcl, const alarms::Alarm& alarm, const Field& spec);

}  // namespace berth::report
