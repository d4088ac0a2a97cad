// Node groups as Terraform resources, of a fixed size and without berth's tags.
#pragma once

#include "manifest/node_groups/node_group.h"

namespace berth::report {

// The Terraform resource name for a node group or an alarm. `object` is its name, and must not be empty.
std::string NameInTerraform(const std::string& object);

// Each node group's provider must be OCI or Nebius. `alarms` is HCL from WriteOciAlarm(), and is appended as it is.
std::string FormatTerraform(const std::vector<manifest::NodeGroup>& groups, const std::string& alarms);

}  // namespace berth::report
