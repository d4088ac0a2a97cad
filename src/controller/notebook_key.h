// The secret that a notebook's server demands on a cluster.
#pragma once

#include "document/value.h"

namespace berth::controller {

// With BERTH_NOTEBOOK_KEY it follows from that and the notebook's uid, so that the monitor can ask whether the notebook
// is idle without the right to read Secrets. Otherwise it is random.
std::string TokenForNotebook(const Value& notebook);

}  // namespace berth::controller
