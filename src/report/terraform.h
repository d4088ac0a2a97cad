// Node groups as Terraform resources, of a fixed size and without berth's tags.
#pragma once

#include "manifest/node_groups/node_group.h"

namespace berth::report {

// Of a node group or an alarm. Requires a name.
std::string NameInTerraform(const std::string& object);

// Requires groups of OCI and Nebius. `alarms` are from WriteOciAlarm().
std::string FormatTerraform(const std::vector<manifest::NodeGroup>& groups, const std::string& alarms);

}  // namespace berth::report
