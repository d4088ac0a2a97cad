#include "autoscaler/simulated_work_queue.h"

#include <algorithm>
#include <cmath>

namespace berth::autoscaler {
namespace {

// A machine's lifetime until preemption: exponentially distributed, and the same for the same name.
Duration LifeOf(const std::string& name, Duration mean) {
  const double chance = (static_cast<double>(StableHash(name) >> 11) + 1) / std::ldexp(1.0, 53);
  return std::chrono::ceil<Seconds>(Duration(std::llround(-std::log(chance) * static_cast<double>(mean.count()))));
}

}  // namespace

Status SimulatedWorkQueue::Save(const manifest::GpuMachine& machine) {
  const Value record = manifest::WriteGpuMachine(machine);
  write_(KeyOf(record), &record);
  return {};
}

Status SimulatedWorkQueue::Forget(const manifest::GpuMachine& machine, const Strings& /*nodes*/) {
  for (const char* kind : {"Node", "GpuMachine"}) write_({kind, "", machine.name}, nullptr);
  return {};
}

cloud::CloudResult<cloud::CloudInstance> SimulatedWorkQueue::EnsureInstance(const manifest::GpuMachine& machine) {
  const manifest::NodeGroup& group = *machine.group;
  const auto is_sold = [&](const auto& entry) {
    return entry.second.group->name == group.name && entry.second.domain == machine.domain && !entry.second.id.empty();
  };
  if (const Value& stock = group.provider()["stock"];
      machine.id.empty() && !stock.is_null() &&
      std::ranges::count_if(inventory_.machines(), is_sold) >= stock.AsInt()) {
    cloud::CloudFault fault(cloud::CloudFault::Kind::kOutOfStock,
                            fmt::format("the simulated stock is {}", stock.text()));
    fault.made_nothing = true;
    return tl::unexpected(fault);
  }
  cloud::CloudInstance seen{.id = machine.name, .due = machine.ordered + group.boot_time.value_or(Duration(0))};
  if (group.mean_life) seen.notice = std::chrono::ceil<Seconds>(*seen.due) + LifeOf(machine.name, *group.mean_life);
  if (clock_.Now() < *seen.due) return seen;
  const Value node = manifest::SimulatedNodeOf(group, machine.domain, machine.name);
  write_(KeyOf(node), &node);
  seen.state = cloud::CloudInstance::State::kRunning;
  return seen;
}

cloud::CloudResult<cloud::Removal> SimulatedWorkQueue::Remove(const manifest::GpuMachine& machine) {
  write_({"SimulatedNode", "", machine.name}, nullptr);
  return cloud::CloudInstance::State::kGone;
}

}  // namespace berth::autoscaler
