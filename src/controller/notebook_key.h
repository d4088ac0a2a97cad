// The access token that a notebook's server requires on a cluster.
#pragma once

#include "document/value.h"

namespace berth::controller {

// If BERTH_NOTEBOOK_KEY is set, the token is derived from that key and the notebook's uid, so that the monitor can ask
// whether the notebook is idle without permission to read Secrets. Otherwise it is random.
std::string TokenForNotebook(const Value& notebook);

}  // namespace berth::controller
