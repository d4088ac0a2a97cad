#include "control/local/local_cluster.h"

#include <algorithm>

#include "control/local/pod_edits.h"
#include "control/past.h"
#include "manifest/nodes.h"

namespace berth {
namespace {

constexpr Seconds kInspectionPeriod(1);  // While a job waits for a GPU. An idle server does not look.
constexpr Seconds kRetryPeriod(1);

}  // namespace

LocalCluster::LocalCluster(Store& store, Runner& runner, const Clock& clock, Options options)
    : store_(store), runner_(runner), clock_(clock), options_(std::move(options)), wake_(clock.Now()) {
  Load();
}

LocalCluster::Loops::Loops(LocalCluster& cluster)
    : scheduler({.gpus_need_a_queue = cluster.options_.gpus_need_a_queue,
                 .why_not_runnable = [&cluster](const PodSpec& pod) { return WhyNotRunnable(cluster.host(), pod); },
                 .settings = cluster.options_.settings}),
      owners(cluster.store_, scheduler.catalog()),
      pods(cluster.store_, cluster.runner_,
           [&cluster](const Value& pod) { return cluster.Locate(pod).and_then(PlanLaunch); }),
      pruner(cluster.store_, cluster.options_.retention) {}

void LocalCluster::Load() {
  loops_ = std::make_unique<Loops>(*this);
  machine_ = {};
  scheduler().SetTime(clock_.Now());
  if (options_.history != nullptr) RecallHistory(*options_.history, scheduler());
  for (auto kind = Kinds().rbegin(); kind != Kinds().rend(); ++kind) {  // Pods come last.
    if (kind->name == (simulated() ? "GpuNode" : "SimulatedNode")) continue;
    store_.ForEach(kind->name, "", [&](Value object) {
      const ObjectKey key = KeyOf(object);
      Dispatch({key, std::make_shared<const Value>(std::move(object))});
    });
  }
  touched_.clear();
  loops_->pods.Resume();
}

Strings LocalCluster::Dispatch(const Change& change) {
  touched_.insert(change.key);
  if (const auto leaver = owner_of_leaver_.extract(change.key)) touched_.insert(leaver.mapped());
  if (const auto owner = change.object ? OwnerOf(*change.object) : std::nullopt) {
    touched_.insert(*owner);
    if (IsBeingDeleted(*change.object)) owner_of_leaver_[change.key] = *owner;
  }
  loops_->owners.Observe(change);
  loops_->pods.Observe(change);
  loops_->pruner.Observe(change);
  return loops_->scheduler.Observe(change.key, change.object.get());
}

bool LocalCluster::DispatchChanges() {
  bool any = false;
  for (auto changes = store_.TakeChanges(); !changes.empty(); changes = store_.TakeChanges()) {
    any = true;
    for (const Change& change : changes) {
      const Strings gone = Dispatch(change);
      if (change.key.kind == "SimulatedNode" && !gone.empty()) DismissPodsOn(gone);
    }
  }
  return any;
}

void LocalCluster::DismissPodsOn(const Strings& nodes) {
  const std::set<std::string> gone(nodes.begin(), nodes.end());
  for (const auto& [id, allocation] : scheduler().engine().Allocations()) {
    auto pod = gone.contains(allocation->node) ? store_.Get(PodKey(id)) : std::nullopt;
    if (pod) DismissPod(store_, std::move(*pod), clock_.Now(), "NodeRemoved");
  }
}

void LocalCluster::InspectMachine() {
  if (simulated()) return;
  Value machine = WriteGpuNode(options_.inspect_machine());
  if (machine == machine_) return;
  std::vector<ObjectKey> stored;  // Under another name, if the host was renamed.
  store_.ForEach("GpuNode", "", [&](const Value& object) { stored.push_back(KeyOf(object)); });
  for (const ObjectKey& key : stored) {
    if (key != KeyOf(machine)) store_.Remove(key);
  }
  store_.Put(machine_ = std::move(machine));
}

void LocalCluster::Schedule() {
  const Time now = clock_.Now();
  const Plan plan = scheduler().Decide();
  for (const auto& [pod, allocation] : plan.starts) loops_->pods.Bind(PodKey(pod), allocation, simulated(), now);
  for (const Eviction& eviction : plan.evictions) {
    if (auto pod = store_.Get(PodKey(eviction.pod)))
      EvictPod(store_, std::move(*pod), eviction.reason, eviction.message);
  }
  // Stored with the evictions, so that after a restart the freed cards still go to whoever freed them.
  for (const auto& [id, node] : plan.nominations) {
    auto pod = store_.Get(PodKey(id));
    if (!pod || IsRunning(*pod) || (*pod)["status"]["nominatedNodeName"].text() == node) continue;
    pod->At("status").At("nominatedNodeName") = node;
    store_.Put(std::move(*pod));
  }
}

// History is written before the store is committed. After a crash between the two, it is told of the same runs again.
void LocalCluster::RecordEnds() {
  std::vector<PastRun> runs;
  for (const Value& pod : loops_->pods.RecordEnds(clock_.Now()))
    runs.push_back(PastRunOf(pod, scheduler().catalog(), clock_.Now()));
  if (options_.history != nullptr && !runs.empty()) options_.history->Add(runs);
}

Status LocalCluster::Settle() {
  const Time now = clock_.Now();
  const bool due = now >= wake_;
  scheduler().SetTime(now);
  bool changed = DispatchChanges();
  RecordEnds();
  changed |= DispatchChanges();
  bool inspected = false;
  do {
    // Owners come to rest first, so that a gang is whole before it is decided on.
    for (loops_->owners.Reconcile(now); DispatchChanges(); loops_->owners.Reconcile(now)) changed = true;
    if (!inspected && (machine_.is_null() || ((changed || due) && scheduler().engine().WaitsForGpus()))) {
      inspected = true;
      InspectMachine();
      DispatchChanges();
    }
    loops_->pruner.Reconcile(now);
    Schedule();
  } while (DispatchChanges());

  if (Status committed = store_.Commit(); !committed) {
    Load();
    wake_ = retry_at_ = now + kRetryPeriod;
    return committed;
  }
  retry_at_ = {};
  const bool watches_cards = !simulated() && scheduler().engine().WaitsForGpus();
  if (due || inspected) wake_ = watches_cards ? now + kInspectionPeriod : kFarFuture;
  if (loops_->pods.Act()) wake_ = now;
  return {};
}

Time LocalCluster::next_wake() const {
  return std::max(retry_at_,
                  std::min({wake_, loops_->owners.next_wake(), loops_->pruner.next_wake(), scheduler().next_wake()}));
}

bool LocalCluster::Holds(const std::string& run_id, const std::string& card_uuid) const {
  const ObjectKey* pod = loops_->pods.FindRunning(run_id);
  const Allocation* held = pod == nullptr ? nullptr : scheduler().engine().AllocationOf(PodId(*pod));
  return held != nullptr && std::ranges::count(held->cards, card_uuid, &HeldCard::uuid) > 0;
}

Result<PodOnNode> LocalCluster::Locate(const Value& pod) const {
  const std::string& name = pod["spec"]["nodeName"].text();
  const NodeState* state = scheduler().engine().fleet().Find(name);
  if (state == nullptr) return Fail("its node {} is gone", name);
  return PodOnNode{options_.host, pod, *state->node, store_.Get(CallerContextKey(OwnerUidOf(pod))).value_or(Value())};
}

}  // namespace berth
