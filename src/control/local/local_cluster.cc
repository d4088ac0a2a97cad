#include "control/local/local_cluster.h"

#include <algorithm>

#include "control/local/pod_edits.h"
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
                 .why_not_runnable = [&cluster](const PodSpec& pod) { return WhyNotRunnable(cluster.host(), pod); }}),
      owners(cluster.store_, scheduler.catalog()),
      pods(cluster.store_, cluster.runner_,
           [&cluster](const Value& pod) { return cluster.Locate(pod).and_then(PlanLaunch); }),
      pruner(cluster.store_, cluster.options_.retention) {}

void LocalCluster::Load() {
  loops_ = std::make_unique<Loops>(*this);
  machine_ = {};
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
  for (const auto& [id, allocation] : scheduler().engine().allocations()) {
    auto pod = gone.contains(allocation.node) ? store_.Get(PodKey(id)) : std::nullopt;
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
  for (const auto& [pod, allocation] : scheduler().Decide().starts)
    loops_->pods.Bind(PodKey(pod), allocation, simulated(), clock_.Now());
}

Status LocalCluster::Settle() {
  const Time now = clock_.Now();
  const bool due = now >= wake_;
  bool changed = DispatchChanges();
  loops_->pods.RecordEnds();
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
  return std::max(retry_at_, std::min({wake_, loops_->owners.next_wake(), loops_->pruner.next_wake()}));
}

bool LocalCluster::Holds(const std::string& pod_uid, const std::string& card_uuid) const {
  const ObjectKey* pod = loops_->pods.FindRunning(pod_uid);
  if (pod == nullptr) return false;
  const auto& allocations = scheduler().engine().allocations();
  const auto held = allocations.find(PodId(*pod));
  return held != allocations.end() && std::ranges::count(held->second.cards, card_uuid, &HeldCard::uuid) > 0;
}

Result<PodOnNode> LocalCluster::Locate(const Value& pod) const {
  const std::string& name = pod["spec"]["nodeName"].text();
  const NodeState* state = scheduler().engine().fleet().Find(name);
  if (state == nullptr) return Fail("its node {} is gone", name);
  return PodOnNode{options_.host, pod, *state->node, store_.Get(CallerContextKey(OwnerUidOf(pod))).value_or(Value())};
}

}  // namespace berth
