#define FMT_HEADER_ONLY  // spdlog needs more of fmt than base/fmt_library.cc has.
#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/printable.h"
#include "base/virtual_world.h"

namespace berth::inline base {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("berth", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%d %H:%M:%S %l: %v");
    return made;
  }();
  return logger;
}

void Write(spdlog::level::level_enum level, std::string_view message) {
  VirtualWorld* world = VirtualWorld::current();
  if (world != nullptr) {
    world->Log(message);
  } else {
    Logger().log(level, PrintableLine(message));
  }
}

}  // namespace

void LogInfo(std::string_view message) { Write(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Write(spdlog::level::warn, message); }

}  // namespace berth::inline base
