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

Value WriteError(const Error& error) {
  return Value::Map({{"error", error.message}, {"code", static_cast<int>(error.code)}});
}

std::optional<Error> ReadError(const Value& reply) {
  if (reply["error"].is_null()) return std::nullopt;
  return Error{reply["error"].text(), static_cast<ErrorCode>(reply["code"].AsInt())};
}

}  // namespace berth::inline api
