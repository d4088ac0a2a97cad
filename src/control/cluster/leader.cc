#include "control/cluster/leader.h"

#include <algorithm>

#include "base/log.h"
#include "manifest/use_marks.h"

namespace berth {
namespace {

constexpr size_t kBindsAtOnce = 16;

}  // namespace

Leader::Leader(Session& session, Scheduler& scheduler, QueueReporter& queues, const Agents& agents, Options options)
    : session_(session),
      scheduler_(scheduler),
      queues_(queues),
      agents_(agents),
      options_(std::move(options)),
      urgent_(session, kBindsAtOnce),
      leisurely_(session, 4),
      for_queues_(session, 2),
      for_pipelines_(session, 8),
      feed_(scheduler, owners_, options_.beside_kueue),
      jobs_(urgent_, scheduler.catalog(), feed_, events_, options_.serves),
      evictor_({urgent_, scheduler, feed_, binder_, budgets_, jobs_, events_}, owners_, options_.gang_timeout),
      interruptions_({urgent_, scheduler, feed_, binder_, budgets_, jobs_, events_}, owners_, evictor_,
                     options_.dead_node_timeout) {
  for (Api* api : {&urgent_, &leisurely_, &for_queues_, &for_pipelines_}) api->LimitWrites(options_.time_left);
  for (const std::string_view kind : {"Job", "Deployment", "ReplicaSet", "StatefulSet"})
    Follow(kind, kind != "Job", [this](const ObjectKey& key, const Value* object) { ObserveOwner(key, object); });
  for (const char* kind : kSetKinds)
    Follow(kind, false, [this](const ObjectKey& key, const Value* object) { ObserveOwner(key, object); });
  for (const char* kind : {"PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode"})
    Follow(kind, false, [this](const ObjectKey& key, const Value* object) { scheduler_.Observe(key, object); });
  Follow("GpuMachine", false, [this](const ObjectKey& key, const Value* object) { buyer_.Observe(key, object); });
  if (options_.notebooks.runs)
    Follow("Notebook", false, [this](const ObjectKey& key, const Value* object) { notebooks_.Observe(key, object); });
  for (const std::string& kind : options_.pipeline_helper.empty() ? Strings{} : Strings{kRunKind, kStepKind})
    Follow(kind, false, [this](const ObjectKey& key, const Value* object) { pipelines_.loop().Observe(key, object); });
  Follow("PodDisruptionBudget", false,
         [this](const ObjectKey& key, const Value* object) { budgets_.Observe(key, object); });
}

void Leader::Follow(std::string_view kind, bool metadata_only, Mirror::Listener listener) {
  mirrors_.emplace_back(session_, ResourceOf(kind), ListScope{.metadata_only = metadata_only},
                        [this, listener = std::move(listener)](const ObjectKey& key, Value* object) {
                          changed_ |= key.kind != "Pod" && !IsPipelineKind(key.kind);
                          listener(key, object);
                        });
}

void Leader::ObserveOwner(const ObjectKey& key, const Value* object) {
  for (const std::string& uid : owners_.Set(key, object)) feed_.RefeedPodsOf(uid);
  if (CanBeSuspended(key.kind)) jobs_.Observe(key, object);
  pipelines_.loop().Observe(key, object);
  if (key.kind == "StatefulSet" && options_.notebooks.runs) notebooks_.Observe(key, object);
}

void Leader::NoteChange(bool of_settings) {
  changed_ = true;
  if (of_settings) jobs_.NoteSettings();
  if (of_settings) notebooks_.NoteSettings();
  if (of_settings) pipelines_.loop().NoteSettings();
}

void Leader::NoteDefinition(const std::string& name) {
  for (Mirror& mirror : mirrors_) {
    if (name.starts_with(mirror.resource().plural + ".")) mirror.LookAgain();
  }
}

bool Leader::informed() const { return follows_pods_ && std::ranges::all_of(mirrors_, &Mirror::current); }

void Leader::TakePodChanges() {
  for (const auto& [id, owner_uid] : feed_.TakeChanges()) {
    budgets_.NotePod(id);
    jobs_.NotePodOf(owner_uid);
    changed_ = true;
  }
}

void Leader::RequeueIdlePods() {
  for (const auto& [id, why] : std::exchange(idle_pods_, {})) {
    if (const PodRecord* pod = feed_.Find(id); pod != nullptr && pod->stays())
      evictor_.Stop(id, fmt::format("{} ({})", why, kIdle), true);
  }
}

void Leader::Step(bool informed) {
  // Pods come last, since what a running pod holds is worked out from the rest.
  if (informed && !follows_pods_ && std::ranges::all_of(mirrors_, &Mirror::current)) {
    follows_pods_ = true;
    Follow("Pod", false, [this](const ObjectKey& key, Value* object) {
      interruptions_.Observe(key, object);
      if (options_.notebooks.runs) notebooks_.Observe(key, object);
      pipelines_.loop().Observe(key, object);
      idle_pods_.erase(PodId(key));
      if (object != nullptr && !options_.beside_kueue && !MonitorsWordOn(*object, kReclaimAnnotation).empty())
        idle_pods_[PodId(key)] = MonitorsWordOn(*object, kReclaimAnnotation);
      feed_.Observe(key, object);
    });
  }
  TakePodChanges();
  if (!informed || !this->informed() || options_.time_left() <= Duration(0)) return;
  binder_.FollowUp();
  interruptions_.Step();
  TakePodChanges();
  changed_ |= budgets_.Flush();
  changed_ |= buyer_.Step(options_.time_left());
  if (std::exchange(changed_, false) || scheduler_.next_wake() <= SystemClock().Now()) {
    const Time now = SystemClock().Now();
    Plan plan = metrics_.Decide(scheduler_, now, [&](const std::string& id) {
      return feed_.Find(id) != nullptr ? feed_.Find(id)->since : now;
    });
    binder_.Start(std::move(plan.starts));
    buyer_.Order(plan.purchases);
    for (const Eviction& eviction : plan.evictions) evictor_.Evict(eviction);
    for (auto& [id, node] : plan.nominations) announcer_.Nominate(id, std::move(node));
    announcer_.NoteChange();
    queues_.NoteChange();
  }
  if (!std::exchange(announced_, true)) {
    LogInfo(fmt::format("scheduling {}, with {} running", Count(std::ssize(scheduler_.fleet().nodes()), "node"),
                        Count(scheduler_.engine().running_pods(), "pod")));
  }
  usher_.Step();
  RequeueIdlePods();
  evictor_.WatchOveruse(agents_);
  jobs_.Step();
  notebooks_.Step();
  pipelines_.loop().Reconcile(SystemClock().Now());
  announcer_.Step();
  if (!options_.beside_kueue) queues_.Step(for_queues_, scheduler_);
  if (Uptime() >= next_pardon_) {
    next_pardon_ = Uptime() + std::chrono::minutes(2);
    scheduler_.ForgetRefusedVolumes();
    changed_ = true;
  }
  if (options_.beside_kueue || Uptime() < next_look_at_gangs_) return;
  next_look_at_gangs_ = Uptime() + Duration(500);
  evictor_.WatchGangs();
}

}  // namespace berth
