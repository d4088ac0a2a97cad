#include "controller/placeholders.h"

#include <algorithm>

#include "base/event_loop.h"
#include "workloads/parents.h"

namespace berth::controller {
namespace {

constexpr std::chrono::minutes kRestartPatience(2);
constexpr std::int64_t kMaxPlaces = 20'000;  // In one gang.

}  // namespace

void Placeholders::NoteOwner(const std::string& owner_id) {
  if (!sets_.contains(owner_id)) return;
  due_.insert(owner_id);
  edited_.insert(owner_id);
}

void Placeholders::NotePod(const std::string& id, const std::string& owner_id) {
  const PodRecord* pod = pod_cache_.Find(id);
  const OwnerInfo* owner = owners_.Find(owner_id);
  if (pod != nullptr && !pod->place.empty() && owner != nullptr && owner->set) {
    const Strings parts = Split(pod->place, ' ');
    const auto role = std::ranges::find(owner->set->roles, parts[1], &workloads::ReplicaRole::name);
    Gang& gang = sets_[owner_id][pod->gang];
    gang.group = parts[0];
    if (role != owner->set->roles.end()) gang.stage = role->stage;
    if (pod->stage >= PodRecord::Stage::kBound)
      gang.past[pod->place] = pod->succeeded ? Past::kSucceeded : Past::kHasRun;
  }
  if (sets_.contains(owner_id)) due_.insert(owner_id);
}

bool Placeholders::Step() {
  if (Uptime() >= next_expiry_check_) {
    next_expiry_check_ = Uptime() + Seconds(5);
    due_.merge(std::exchange(restarting_, {}));
  }
  for (const std::string& owner_id : std::exchange(due_, {})) {
    const auto set = sets_.find(owner_id);
    if (set == sets_.end()) continue;
    Reconcile(owner_id, set->second);
    if (set->second.empty()) sets_.erase(set);
  }
  edited_.clear();
  return std::exchange(changed_, false);
}

void Placeholders::Reconcile(const std::string& owner_id, std::map<std::string, Gang>& gangs) {
  const OwnerInfo* owner = owners_.Find(owner_id);
  const bool runs = owner != nullptr && owner->templates && !owner->is_over && !owner->spec.suspended &&
                    !owners_.Suspender(*owner).spec.suspended;
  std::map<std::string, std::set<std::string>> taken;  // Places with a pod, by gang.
  std::set<std::string> staying;                       // Gangs with a pod that runs or waits.
  std::set<std::string> evicted;
  for (const std::string& id : pod_cache_.PodsOf(owner_id)) {
    const PodRecord& pod = *pod_cache_.Find(id);
    taken[pod.gang].insert(pod.place);
    if (pod.evicted) evicted.insert(pod.gang);
    if (!pod.terminating && !pod.evicted) staying.insert(pod.gang);
  }
  for (const std::string& id : KeysOf(gangs)) {
    Gang& gang = gangs.at(id);
    gang.empty_since = staying.contains(id) ? std::nullopt : std::optional(gang.empty_since.value_or(Uptime()));
    const bool may_restart = runs && owner->set->integration->restarts_by_itself && !gang.past.empty();
    const bool has_ended = gang.empty_since && (!may_restart || Uptime() > *gang.empty_since + kRestartPatience);
    if (runs && !has_ended && !evicted.contains(id) && !gang.is_evicted) {
      Fill(*owner, gang, taken[id], edited_.contains(owner_id));
      if (gang.empty_since || !gang.lost_at.empty()) restarting_.insert(owner_id);
      continue;
    }
    for (const std::string& place : KeysOf(gang.held)) Release(gang, place);
    gangs.erase(id);
  }
}

void Placeholders::Fill(const OwnerInfo& owner, Gang& gang, const std::set<std::string>& taken, bool refeeds) {
  using enum workloads::Membership::Placeholder;
  const workloads::SetSpec& spec = *owner.set;
  std::set<std::string> unwanted;
  for (const auto& [place, id] : gang.held) unwanted.insert(place);
  std::erase_if(gang.lost_at, [&](const auto& lost) { return taken.contains(lost.first); });
  const std::int64_t group = workloads::ParseIndex(gang.group);
  for (size_t index = 0; index < spec.roles.size() && spec.SizeOfGang(gang.stage) <= kMaxPlaces; ++index) {
    const workloads::ReplicaRole& role = spec.roles[index];
    if (!role.in_gang || role.stage != gang.stage || role.has_completed) continue;
    for (std::int64_t number = 0; number < role.CountRequired(); ++number) {
      const workloads::PodPosition position{role, group, number / role.pods, number % role.pods};
      const std::string place = workloads::PlaceAt(position, spec);
      const auto past = gang.past.find(place);
      if (taken.contains(place) || (past != gang.past.end() && past->second == Past::kSucceeded)) continue;
      const bool comes_later = position.index >= role.made_at_once;
      const bool is_lost = past != gang.past.end() && spec.integration->restarts_by_itself;
      if (!comes_later &&
          (!is_lost || Uptime() > gang.lost_at.emplace(place, Uptime()).first->second + kRestartPatience))
        continue;
      unwanted.erase(place);
      const auto held = gang.held.find(place);
      if (held != gang.held.end() && (!refeeds || scheduler_.engine().AllocationOf(held->second) != nullptr)) continue;
      Value pod = workloads::PodOfRole(*owner.templates, spec, index, group, position.copy, position.index);
      // No real pod can have this name.
      pod.At("metadata").At("name") = fmt::format("{} (to come in {})", KeyOf(pod).name, owner.key.Title());
      holders_[gang.held[place] = scheduler::PodId(KeyOf(pod))] = {IdOfOwner(owner.object), &gang};
      Feed(owner, std::move(pod), is_lost ? kForLostPod : kForLaterPod);
    }
  }
  for (const std::string& place : unwanted) Release(gang, place);
}

void Placeholders::Feed(const OwnerInfo& owner, Value pod, workloads::Membership::Placeholder why) {
  const Lineage lineage = owners_.FollowUp(owner.key.ns, owner.parent, lookups_);
  workloads::InheritLabels(pod, lineage.labelled);
  workloads::Membership membership = workloads::MembershipInSet(pod, owner.object, *owner.set);
  membership.top = lineage.top;
  membership.arrival = owners_.Suspender(owner).arrival;
  membership.placeholder = why;
  workloads::PodInfo info(pod, std::move(membership));
  info.spec.claims.clear();  // A claim of the pod's own does not exist yet.
  info.spec.gates.clear();
  scheduler_.ObservePod(std::move(info));
  changed_ = true;
}

void Placeholders::Release(Gang& gang, const std::string& place) {
  const std::string id = gang.held.extract(place).mapped();
  holders_.erase(id);
  scheduler_.Observe(scheduler::PodKey(id), nullptr);
  changed_ = true;
}

void Placeholders::TakeFrom(engine::Plan& plan) {
  if (holders_.empty()) return;
  std::erase_if(plan.starts, [&](const auto& start) { return holders_.contains(start.first); });
  std::erase_if(plan.evictions, [&](const engine::Eviction& eviction) {
    const auto holder = holders_.find(eviction.pod);
    if (holder == holders_.end()) return false;
    holder->second.second->is_evicted = true;
    due_.insert(holder->second.first);
    return true;
  });
}

}  // namespace berth::controller
