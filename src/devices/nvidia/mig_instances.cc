#include "devices/nvidia/mig_instances.h"

#include <algorithm>

#include "base/background.h"

namespace berth::devices {

MigInstances::Outcome MigInstances::List(const MigCard& card, Status changed) {
  const Duration start = Uptime();
  std::vector<MigCard::Instance> list = card.List();
  return {std::move(changed), std::move(list), Uptime() - start};
}

bool MigInstances::is_quick() const { return listing_took_ < Duration(250); }

void MigInstances::Refresh(const MigCard& card) {
  constexpr int kRestPerWork = 30;
  if (is_busy()) return;
  if (!card.is_on()) {
    *this = {};
    is_known_ = true;
  } else if (is_quick() || Uptime() >= listed_at_ + kRestPerWork * listing_took_) {
    work_ = std::async(std::launch::async, [card] { return List(card, {}); });
  }
}

void MigInstances::Change(const MigCard& card, MigLayout layout) {
  std::erase_if(list_, [&](const MigCard::Instance& old) {
    return std::ranges::none_of(layout,
                                [&](const MigInstance& kept) { return kept.IsAt(old.about.profile, old.about.start); });
  });
  for (MigInstance& instance : layout) instance.uuid.clear();
  work_ = std::async(std::launch::async, [card, layout] { return List(card, card.Become(layout)); });
  target_ = std::move(layout);
}

Status MigInstances::Collect(Duration until) {
  if (!HasResult(work_, until)) return {};
  Outcome outcome = work_.get();
  list_ = std::move(outcome.list);
  target_.reset();
  is_known_ = true;
  listed_at_ = Uptime();
  listing_took_ = outcome.listing_took;
  return outcome.changed;
}

const MigCard::Instance* MigInstances::Find(const std::string& profile, int start) const {
  const auto found = std::ranges::find_if(list_, [&](const auto& each) { return each.about.IsAt(profile, start); });
  return found == list_.end() || found->about.uuid.empty() ? nullptr : &*found;
}

MigLayout MigInstances::layout() const {
  if (target_) return *target_;
  MigLayout usable;
  for (const MigCard::Instance& instance : list_) {
    if (!instance.about.uuid.empty()) usable.push_back(instance.about);
  }
  return usable;
}

}  // namespace berth::devices
