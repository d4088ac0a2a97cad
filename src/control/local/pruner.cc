#include "control/local/pruner.h"

namespace berth {
namespace {

// So that whoever waits for a job can still read how it ended, whatever the rule.
constexpr Seconds kLeastLife(5);

}  // namespace

void Pruner::Observe(const Change& change) {
  Forget(change.key);
  if (!change.object) return;
  const Value& object = *change.object;
  const auto end = ParseTime(object["status"]["endTime"].text());
  if (!end) return;
  const Value& ttl = object["spec"]["ttlSecondsAfterFinished"];
  const Duration life =
      ttl.is_null() ? retention_.keep_for : std::min<Duration>(Seconds(ttl.AsInt()), retention_.keep_for);
  const Entry entry{{*end, object["metadata"]["resourceVersion"].AsInt()}, *end + std::max<Duration>(life, kLeastLife)};
  const ObjectKey* key = &ended_.emplace(change.key, entry).first->first;
  by_kind_and_age_[key->kind][entry.age] = key;
  by_expiry_[entry.expiry][entry.age] = key;
}

void Pruner::Forget(const ObjectKey& key) {
  const auto known = ended_.extract(key);
  if (!known) return;
  const Entry& entry = known.mapped();
  by_kind_and_age_[key.kind].erase(entry.age);
  by_expiry_[entry.expiry].erase(entry.age);
  if (by_expiry_[entry.expiry].empty()) by_expiry_.erase(entry.expiry);
}

void Pruner::Prune(ObjectKey key) {  // NOLINT(performance-unnecessary-value-param): Forget() destroys the original.
  Forget(key);
  store_.Remove(key);
}

void Pruner::Reconcile(Time now) {
  while (next_wake() <= now) Prune(*by_expiry_.begin()->second.begin()->second);
  for (auto& [kind, by_age] : by_kind_and_age_) {
    while (std::ssize(by_age) > retention_.keep_count) Prune(*by_age.begin()->second);
  }
}

}  // namespace berth
