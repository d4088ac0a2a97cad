// Shares of a card as other schedulers spell them: KAI's annotations gpu-fraction and gpu-memory, and HAMi's resources.
#pragma once

#include "api/field.h"
#include "model/workload.h"

namespace berth::manifest {

// Whether the name is one of HAMi's, which describe a share and are no resource of a node.
bool IsHamiResource(std::string_view name);

// The share that a pod or a template asks for in those spellings. Reports what berth does not honour of them.
Share ReadForeignShare(const Field& pod);
// Removes HAMi's resources from a pod, since no node offers them.
void RemoveHamiResources(Value& pod);

}  // namespace berth::manifest
