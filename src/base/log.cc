#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace berth {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("berth", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("%Y-%m-%d %H:%M:%S %l: %v");
    return made;
  }();
  return logger;
}

}  // namespace

void LogInfo(std::string_view message) { Logger().log(spdlog::level::info, message); }
void LogWarning(std::string_view message) { Logger().log(spdlog::level::warn, message); }

}  // namespace berth
