#include "runtime/pod_cgroups.h"

#include <algorithm>
#include <utility>

namespace berth::runtime {

Status PodCgroups::SetUp(const Launch& launch) {
  id_ = launch.id;
  memory_limit_ = launch.bounds.memory_limit;
  if (launch.cgroup == launch.id) {
    resources_ = BERTH_TRY(ResourceCgroup::Create(launch.id, launch.bounds));
    owns_resources_ = true;
  } else if (const auto pods = ResourceCgroup::Find(launch.cgroup); !launch.cgroup.empty() && pods && pods->Exists()) {
    resources_ = *pods;
  }
  if (launch.hidden_devices.empty()) return {};
  if (const std::string folder = resources_ ? resources_->unified_folder() : ""; !folder.empty()) {
    if (BERTH_TRY(DeviceCgroup::ApplyTo(folder, owns_resources_ ? launch.hidden_devices : std::vector<dev_t>{})))
      return {};
  }
  devices_ = BERTH_TRY(DeviceCgroup::Create(launch.id, launch.hidden_devices));
  return {};
}

Status PodCgroups::Enter() const {
  if (devices_) BERTH_TRY(devices_->Enter());
  return resources_ ? resources_->Enter() : Status();
}

bool PodCgroups::HasOomKill() const { return owns_resources_ && resources_->HasOomKill(); }

std::string PodCgroups::WhyOutOfMemory() const {
  if (!owns_resources_ || (!resources_->HasOomKill() && !resources_->IsToGiveWay())) return "";
  if (memory_limit_ > 0)
    return fmt::format("it went over its memory limit of {}", FormatAmount(kMemory, memory_limit_));
  return "the machine ran out of memory, and it was over its share; ask for what it needs with --memory";
}

Duration PodCgroups::WatchMemory() {
  constexpr std::int64_t kFastestGrowthPerMillisecond = 4'000'000;
  const std::int64_t used = resources_->ReadMemory();
  peak_memory_ = std::max(peak_memory_, used);
  if (const bool is_over = used > resources_->ReadMemoryShare(); std::exchange(is_over_share_, is_over) != is_over)
    resources_->SetOomScores(is_over);
  return std::clamp<Duration>(Duration(resources_->ReadHeadroom() / kFastestGrowthPerMillisecond), Duration(50),
                              Seconds(1));
}

void PodCgroups::Remove() const {
  if (devices_) DeviceCgroup::Remove(id_);
  if (owns_resources_) resources_->Remove();
}

void PodCgroups::RemoveLeftOver(const std::string& id) {
  DeviceCgroup::Remove(id);
  if (const auto resources = ResourceCgroup::Find(id); resources && resources->Exists()) resources->Remove();
}

}  // namespace berth::runtime
