// Builds a container's environment variables.
#pragma once

#include <string>
#include <string_view>

#include "manifest/core/container.h"

namespace berth::standalone {

// The base environment of a job applied from a manifest: PATH, HOME, USER, LOGNAME and LANG.
StringMap LoginEnvironment(uid_t uid);

// The container's own `env`, with its references and field paths resolved.
StringMap DeclaredEnvironment(const manifest::Container& container, const Value& pod);

}  // namespace berth::standalone
