// The cards in a GpuNode's status, and how they are set up.
#pragma once

#include "api/field.h"
#include "document/value.h"
#include "model/node.h"

namespace berth::manifest {

// All but their topology.
void ReadCards(const Field& status, Node& node);
void WriteCards(const Node& node, Value& status);
// What only a GpuNode has, and not a Node as berth shows it: the MIG profiles and the sharing.
void WriteCardSetup(const Node& node, Value& status);

Value WriteOutsideProcesses(const Card& card);

}  // namespace berth::manifest
