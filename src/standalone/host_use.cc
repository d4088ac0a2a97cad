#include "standalone/host_use.h"

#include <utility>

namespace berth::standalone {

std::map<std::string, HostUse::Reading> HostUse::Read(const std::map<std::string, Time>& pods, Time now) {
  constexpr Duration kShortest(500);
  const auto before = std::exchange(samples_, {});
  const auto cgroups = runtime::ResourceCgroup::Find("");
  std::map<std::string, Reading> readings;
  for (const auto& [id, started] : pods) {
    const auto use = cgroups ? cgroups->Beside(id).Read() : std::nullopt;
    if (!use) continue;
    Sample& sample = samples_[id] = before.contains(id) ? before.at(id) : Sample{started};
    if (now - sample.time >= kShortest)
      sample = {now, use->cpu_time,
                std::chrono::duration<double>(use->cpu_time - sample.cpu_time) / (now - sample.time)};
    readings[id] = {use->memory, sample.cpus};
  }
  return readings;
}

}  // namespace berth::standalone
