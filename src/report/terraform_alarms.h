// Exports berth's alarms as OCI Monitoring alarms, which watch instances and know nothing of jobs.
#pragma once

#include "alarms/alarm.h"
#include "report/hcl.h"

namespace berth::report {

// Writes the alarm as HCL. Adds findings to `spec` for what OCI would reject, and for what the export changes.
void WriteOciAlarm(HclWriter& hcl, const alarms::Alarm& alarm, const Field& spec);

}  // namespace berth::report
