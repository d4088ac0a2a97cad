// The `provider` of a NodeGroup: what each cloud needs to be told, and what it cannot do.
#pragma once

#include "manifest/node_groups/node_group.h"
#include "manifest/node_groups/shapes.h"

namespace berth::manifest {

// Sets the group's cloud, domains and shape. Returns that shape, if the catalogue has it.
const MachineShape* ReadProvider(const Field& spec, NodeGroup& group);

// OCI's defined tags by "namespace.key", however they were written.
StringMap DefinedTagsOf(const Value& oci);
// Bare metal has no other way than iSCSI.
std::string AttachmentTypeOf(const Value& oci, const Value& volume);
// The plugins of Oracle Cloud Agent that the group's instances need.
Strings AgentPluginsOf(const NodeGroup& group);

}  // namespace berth::manifest
