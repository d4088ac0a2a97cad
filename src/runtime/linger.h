// When a user logs out, systemd's logind ends their rootless containers and removes their shared memory, even if jobs
// use them. It spares a user who "lingers".
#pragma once

#include <sys/types.h>

#include "base/result.h"

namespace berth::runtime {

bool HasLogind();

// Makes the user linger from now on, and waits for their service manager, which podman needs. It takes root.
Status Linger(uid_t uid);

}  // namespace berth::runtime
