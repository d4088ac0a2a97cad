// The catalogue of cloud machine shapes (instance types), for `berth get shapes`.
#pragma once

#include "manifest/node_groups/shapes.h"

namespace berth::report {

Value DescribeShapes(const std::vector<manifest::MachineShape>& shapes);
// `wide` adds each region's fabrics.
std::string FormatShapes(const std::vector<manifest::MachineShape>& shapes, bool wide, bool headers);

}  // namespace berth::report
