// The cards in a GpuNode's status, and how they are set up.
#pragma once

#include "api/field.h"
#include "document/value.h"
#include "model/node.h"

namespace berth::manifest {

// Read and write the node's GPUs, except for their topology.
void ReadCards(const Field& status, Node& node);
void WriteCards(const Node& node, Value& status);
// Writes the MIG profiles and the sharing config, which a GpuNode's status has and a Node's does not.
void WriteCardSetup(const Node& node, Value& status);

Value WriteOutsideProcesses(const Card& card);

}  // namespace berth::manifest
