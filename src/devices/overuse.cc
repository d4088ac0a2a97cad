#include "devices/overuse.h"

namespace berth::devices {

std::vector<Overuse> OveruseWatch::Judge(const std::vector<Reading>& readings, Duration now) {
  std::map<std::string, Offence> offences;
  for (const auto& [holder, card, used, share] : readings) {
    if (used <= share) continue;
    const std::string message =
        fmt::format("it uses {} MiB of GPU {}, and its share is {} MiB", used.value >> 20, card, share.value >> 20);
    offences.emplace(holder, offences_.contains(holder) ? offences_.at(holder) : Offence{now, message});
  }
  offences_ = std::move(offences);
  std::vector<Overuse> verdicts;
  for (const auto& [holder, offence] : offences_) {
    const bool evict = now >= offence.since + grace_;
    verdicts.push_back(
        {holder,
         offence.message + (evict ? "; ask for more" : "; it will be evicted if that lasts " + FormatDuration(grace_)),
         evict});
  }
  return verdicts;
}

}  // namespace berth::devices
