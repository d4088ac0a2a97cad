#include "control/machines/simulated_errands.h"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

// Exponentially distributed, and the same for the same name.
Duration LifeOf(const std::string& name, Duration mean) {
  const double chance = (static_cast<double>(StableHash(name) >> 11) + 1) / std::ldexp(1.0, 53);
  return std::chrono::ceil<Seconds>(Duration(std::llround(-std::log(chance) * static_cast<double>(mean.count()))));
}

}  // namespace

Status SimulatedErrands::Save(const GpuMachine& machine) {
  const Value record = WriteGpuMachine(machine);
  write_(KeyOf(record), &record);
  return {};
}

Status SimulatedErrands::Forget(const GpuMachine& machine, const Strings& /*nodes*/) {
  for (const char* kind : {"Node", "GpuMachine"}) write_({kind, "", machine.name}, nullptr);
  return {};
}

CloudResult<CloudInstance> SimulatedErrands::Bring(const GpuMachine& machine) {
  const NodeGroup& group = *machine.group;
  const auto is_sold = [&](const auto& entry) {
    return entry.second.group->name == group.name && entry.second.domain == machine.domain && !entry.second.id.empty();
  };
  if (const Value& stock = group.provider()["stock"];
      machine.id.empty() && !stock.is_null() &&
      std::ranges::count_if(inventory_.machines(), is_sold) >= stock.AsInt()) {
    CloudFault fault(CloudFault::Kind::kOutOfStock, fmt::format("the simulated stock is {}", stock.text()));
    fault.made_nothing = true;
    return tl::unexpected(fault);
  }
  CloudInstance seen{.id = machine.name, .due = machine.ordered + group.boot_time.value_or(Duration(0))};
  if (group.mean_life) seen.notice = std::chrono::ceil<Seconds>(*seen.due) + LifeOf(machine.name, *group.mean_life);
  if (clock_.Now() < *seen.due) return seen;
  const Value node = SimulatedNodeOf(group, machine.domain, machine.name);
  write_(KeyOf(node), &node);
  seen.state = CloudInstance::State::kRunning;
  return seen;
}

CloudResult<Removal> SimulatedErrands::Remove(const GpuMachine& machine) {
  write_({"SimulatedNode", "", machine.name}, nullptr);
  return CloudInstance::State::kGone;
}

}  // namespace berth
