// When a user logs out, systemd's logind ends their rootless containers and removes their shared memory, even if jobs
// use them. It spares a user who "lingers".
#pragma once

#include <sys/types.h>

#include "base/result.h"

namespace berth::runtime {

bool HasLogind();

// Enables lingering for the user, and waits for their systemd service manager, which podman needs. Only root can do
// that for another user.
Status Linger(uid_t uid);

}  // namespace berth::runtime
