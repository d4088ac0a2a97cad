// References to variables in a container's command, arguments and environment.
#pragma once

#include "document/value.h"

namespace berth::manifest {

// As Kubernetes does: $(NAME) becomes the value of a known variable, and $$ becomes $.
std::string ExpandReferences(std::string_view text, const StringMap& variables);
// The text that ExpandReferences() turns into `text`.
std::string EscapeReferences(std::string_view text);

}  // namespace berth::manifest
