#include "api/socket.h"

#include <unistd.h>

#include "base/process.h"

namespace berth::inline api {

std::string DefaultStateFolder(bool simulated) {
  const std::string folder =
      geteuid() == 0
          ? kRootStateFolder
          : EnvironmentOr("XDG_STATE_HOME", EnvironmentOr("HOME", AccountOf(geteuid()).home) + "/.local/state") +
                "/berth";
  return simulated ? folder + "-simulated" : folder;
}

}  // namespace berth::inline api
