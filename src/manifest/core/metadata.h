// Kubernetes' rules for names, labels and annotations.
#pragma once

#include <string_view>

#include "api/field.h"

namespace berth::manifest {

Status CheckName(std::string_view name);
Status CheckNamespace(std::string_view name);
Status CheckLabel(std::string_view key, std::string_view value);

// Of an object or of a pod template. Also catches a misspelling of a label or annotation that berth reads.
void CheckMetadata(const Field& metadata);

}  // namespace berth::manifest
