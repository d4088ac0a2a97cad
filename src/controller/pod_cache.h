// Turns a cluster's pods into what the scheduler takes, and keeps the little that the other loops need of each.
//
// A pod that the engine has started holds its allocation from then on, whatever late events still show it unbound,
// until it is seen bound or gone, or is sent back.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "controller/owners.h"
#include "scheduler/scheduler.h"

namespace berth::controller {

struct PodRecord {
  enum class Stage : std::uint8_t { kWaiting, kBinding, kBound, kEnded };

  Stage stage = Stage::kWaiting;
  bool ready = false;
  bool terminating = false;
  bool disrupted = false;  // It is terminating, or about to be.
  bool evicted = false;    // berth has decided that it must go.
  bool succeeded = false;
  bool ours = false;
  int gang_size = 0;
  int attempt = 1;
  std::string uid;
  std::string owner_uid;  // See Owners::IdOfOwnerOf().
  std::string node;       // Once it is bound.
  std::string gang;       // The id of its workload, if that is a gang.
  std::string place;      // See PlaceInSet(). Set only in a gang that may need placeholders.
  std::string labels;     // See PackLabels().
  std::int64_t arrival = 0;
  std::uint64_t digest = 0;  // Hash of the fields that matter once the pod is bound.
  Time since;                // When it was created, and later when it was bound.

  [[nodiscard]] bool stays() const { return stage == Stage::kBound && !terminating && !evicted; }
};

// What is kept of one of berth's pods only until it is bound.
struct Unbound {
  std::string text;  // The pod as JSON, a tenth of the size of its parsed form.
  std::string version;
  bool needs_preparing = false;  // The pod has PVCs, Kueue's scheduling gates, or a claim of an earlier try.
  bool gated_by_others = false;
  std::optional<Wait> held;
  std::optional<ObjectKey> top;  // See Membership::top.
  StringMap annotations;         // Added by its Binding, for the downward API.
  std::string preparing;         // What its bind waits for.
  int refusals = 0;
  Duration seen_at{};
  std::string shown_reason;  // The reason in the pod's PodScheduled condition.
  std::string shown_message;
  Duration shown_at{};
};

struct GangRecord {
  std::set<std::string> unbound;
  std::set<std::string> staying;
  std::int64_t size = 0;
  std::int64_t whole_size = 0;  // Its size when it last had all its pods.
  bool lost_one = false;        // A member was deleted before its bind, or may have been evicted without the rest.
};

class PodCache {
 public:
  // All must outlive it. With `beside_kueue`, Kueue's scheduling gates are Kueue's to remove.
  PodCache(scheduler::Scheduler& scheduler, Owners& owners, Lookups& lookups, bool beside_kueue)
      : scheduler_(scheduler), owners_(owners), lookups_(lookups), beside_kueue_(beside_kueue) {}

  // Takes the pod, or null once it is gone.
  void Observe(const ObjectKey& key, Value* pod);
  void RefeedPodsOf(const std::string& owner_uid);
  // Feeds again the pods that depend on lookups, which keeps those from being forgotten.
  void FollowLookups();
  // `kind` is a kind of Kueue's that could never be listed, or "". Pods that need queues then wait.
  void SetUnreadable(std::string_view kind, std::string_view why);

  // Marks a pending pod as being bound.
  void NoteStart(const std::string& id);
  // Gives up the allocation of a pod that is not bound, if it has one.
  void SendBack(const std::string& id, std::optional<Wait> held);
  void NoteEviction(const std::string& id, bool evicted);

  [[nodiscard]] const PodRecord* Find(const std::string& id) const;
  [[nodiscard]] bool IsTerminating(const std::string& id) const { return Find(id) != nullptr && Find(id)->terminating; }
  // Null unless the pod with this id has this uid, and is not bound.
  Unbound* FindUnbound(const std::string& id, const std::string& uid);
  [[nodiscard]] const std::unordered_map<std::string, PodRecord>& pods() const { return pods_; }
  std::map<std::string, Unbound>& unbound() { return unbound_; }
  [[nodiscard]] const std::map<std::string, GangRecord>& gangs() const { return gangs_; }
  // The ids of the owner's unfinished pods.
  [[nodiscard]] const std::set<std::string>& PodsOf(const std::string& owner_uid) const;

  // The pods that changed since the last call, each with its owner's id.
  std::vector<std::pair<std::string, std::string>> TakeChanges() { return std::exchange(changes_, {}); }

 private:
  void Remove(const std::string& id);
  void KeepUnbound(const std::string& id, const Value& pod);
  void Refeed(const std::string& id);
  void Feed(const std::string& id, PodRecord& record, Value& pod);
  workloads::PodInfo Parse(Value& pod, const PodRecord& record, const OwnerInfo* owner, const Lineage& lineage) const;
  Lineage Trace(const std::string& id, const PodRecord& record, const Value& pod, const OwnerInfo* owner);
  [[nodiscard]] std::optional<Wait> WhyQueueIsUnknown(const workloads::PodInfo& pod, const Lineage& lineage) const;
  std::optional<Wait> WhyHeld(const workloads::PodInfo& pod, const PodRecord& record, const OwnerInfo* owner) const;
  void Index(const std::string& id, const PodRecord& record, bool present);

  scheduler::Scheduler& scheduler_;
  Owners& owners_;
  Lookups& lookups_;
  bool beside_kueue_;
  std::string unreadable_kind_;
  std::string why_unreadable_;
  std::map<std::string, Value> unknown_owners_;  // By pod: see Lineage::first_unknown.
  std::map<std::string, std::string> untraced_;  // Bound pods whose lineage is incomplete, as JSON.
  std::unordered_map<std::string, PodRecord> pods_;
  std::map<std::string, Unbound> unbound_;
  std::map<std::string, GangRecord> gangs_;
  std::unordered_map<std::string, std::set<std::string>> by_owner_;
  std::vector<std::pair<std::string, std::string>> changes_;
};

}  // namespace berth::controller
