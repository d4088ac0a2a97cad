#include "standalone/owner_loop.h"

#include "standalone/owners.h"
#include "standalone/pending_notices.h"
#include "standalone/pod_edits.h"

namespace berth::standalone {

void OwnerLoop::Observe(const store::Change& change) {
  if (change.key.kind == "Pod") return ObservePod(change);
  if (change.key.kind != "Job" && change.key.kind != "Deployment") return;
  dependencies_.Observe(change.key, change.object.get());
  if (change.object) {
    const std::string& uid = uids_[change.key] = UidOf(*change.object);
    owned_pods_[uid].owner = change.key;
    if (!HasFinished(*change.object)) touched_.insert(uid);
  } else if (const auto known = uids_.extract(change.key)) {
    touched_.insert(known.mapped());
  }
}

void OwnerLoop::ObservePod(const store::Change& change) {
  const auto known = uids_.extract(change.key);
  const std::string uid = change.object ? OwnerUidOf(*change.object) : known ? known.mapped() : "";
  const auto owned_pods = owned_pods_.find(uid);
  if (owned_pods == owned_pods_.end()) return;
  owned_pods->second.Observe(change.key.name, change.object.get());
  const bool active = owned_pods->second.pods.contains(change.key.name);
  if (active) uids_[change.key] = uid;
  if (active || known) touched_.insert(uid);
}

void OwnerLoop::Reconcile(Time now) {
  for (const auto& [key, uid, annotations] : dependencies_.TakeUpdates()) {
    auto job = store_.Get(key);
    if (!job) continue;
    for (const auto& [name, value] : annotations) Annotate(*job, name, value);
    store_.Put(std::move(*job));
  }
  while (next_wake() <= now) touched_.insert(wakes_.extract(wakes_.begin()).value().second);
  for (const std::string& uid : std::exchange(touched_, {})) {
    if (owned_pods_.contains(uid)) Step(uid, now);
  }
}

void OwnerLoop::Step(const std::string& uid, Time now) {
  OwnedPods& owned_pods = owned_pods_.at(uid);
  auto owner = store_.Get(owned_pods.owner);
  if (!owner || UidOf(*owner) != uid) {
    for (Value& pod : store_.OwnedBy(uid)) DeletePod(store_, std::move(pod), now);
    if (store_.Get(CallerContextKey(uid))) store_.Remove(CallerContextKey(uid));
    owned_pods_.erase(uid);
    return;
  }
  const Value before = (*owner)["status"];
  const Time wake = owned_pods.owner.kind == "Job" ? StepJob(store_, catalog_, owned_pods, *owner, now)
                                                   : StepDeployment(store_, owned_pods, *owner, now);
  owned_pods.uncounted = {};
  if (wake != kFarFuture) wakes_.emplace(wake, uid);
  if (owned_pods.owner.kind == "Job") StoreNotices(store_, before, *owner);
  if ((*owner)["status"] != before) store_.Put(std::move(*owner));
}

const OwnedPods* OwnerLoop::Find(const std::string& uid) const {
  const auto found = owned_pods_.find(uid);
  return found == owned_pods_.end() ? nullptr : &found->second;
}

}  // namespace berth::standalone
