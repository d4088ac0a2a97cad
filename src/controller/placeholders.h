// Holds a set's whole quota and room from its first pod on.
//
// Some controllers make a gang's pods in stages: the rest only once the first has a node, or is ready. Two such sets
// could each get a part of what is free, and wait for the rest for ever. So the scheduler is told of a placeholder for
// each pod that is still to come. It starts with the gang, is never bound, and gives way to the real pod, which then
// goes first. A JobSet that restarts keeps its room in the same way.
//
// Placeholders are in memory alone. A new leader makes them again, and they go first too, since their gang runs.
#pragma once

#include "controller/pod_cache.h"

namespace berth::controller {

class Placeholders {
 public:
  // All must outlive it.
  Placeholders(scheduler::Scheduler& scheduler, const Owners& owners, Lookups& lookups, const PodCache& pod_cache)
      : scheduler_(scheduler), owners_(owners), lookups_(lookups), pod_cache_(pod_cache) {}

  void NoteOwner(const std::string& owner_id);
  void NotePod(const std::string& id, const std::string& owner_id);
  // Brings the scheduler up to date. Call it before each decision. Returns whether it changed anything.
  bool Step();
  // Takes the placeholders' starts and evictions out of the plan.
  void TakeFrom(engine::Plan& plan);

 private:
  enum class Past : std::uint8_t { kHasRun, kSucceeded };

  struct Gang {
    std::string group;  // A LeaderWorkerSet's group.
    std::string stage;
    std::map<std::string, Past> past;         // By place in the set.
    std::map<std::string, Duration> lost_at;  // When a place that had run was first found empty.
    std::map<std::string, std::string> held;  // The placeholders' ids, by place.
    std::optional<Duration> empty_since;
    bool is_evicted = false;
  };

  void Reconcile(const std::string& owner_id, std::map<std::string, Gang>& gangs);
  void Fill(const OwnerInfo& owner, Gang& gang, const std::set<std::string>& taken, bool refeeds);
  void Feed(const OwnerInfo& owner, Value pod, workloads::Membership::Placeholder why);
  void Release(Gang& gang, const std::string& place);

  scheduler::Scheduler& scheduler_;
  const Owners& owners_;
  Lookups& lookups_;
  const PodCache& pod_cache_;
  std::map<std::string, std::map<std::string, Gang>> sets_;       // By the ids of the owner and the gang.
  std::map<std::string, std::pair<std::string, Gang*>> holders_;  // Each placeholder's owner and gang.
  std::set<std::string> due_;
  std::set<std::string> edited_;
  std::set<std::string> restarting_;  // Owners whose placeholders will expire.
  Duration next_expiry_check_{};
  bool changed_ = false;
};

}  // namespace berth::controller
