// Random trees of queues and random arrivals, on a virtual clock. The books, and Kueue's quota arithmetic, are kept
// here a second time and share no code with the engine's. BERTH_SEEDS sets how many worlds are played.
#include <random>

#include "unit/scenario.h"
#include "unit/seeds.h"

namespace berth::testing {
namespace {

using namespace std::chrono_literals;

const Strings kFlavors{"L40S", "T4"};

// A queue or a cohort, in thousandths of a GPU of one flavor.
struct Quota {
  std::string parent;
  std::int64_t nominal = 0;
  std::optional<std::int64_t> borrowing_limit;
  std::optional<std::int64_t> lending_limit;
};

struct Books {
  using Uses = std::map<std::string, std::int64_t>;  // By queue.

  [[nodiscard]] std::int64_t Subtree(const std::string& name) const {
    std::int64_t sum = tree.at(name).nominal;
    for (const auto& [child, share] : tree) sum += share.parent == name ? Subtree(child) - Kept(child) : 0;
    return sum;
  }
  [[nodiscard]] std::int64_t Kept(const std::string& name) const {
    const auto limit = tree.at(name).lending_limit;
    return limit ? std::max<std::int64_t>(Subtree(name) - *limit, 0) : 0;
  }
  [[nodiscard]] std::int64_t Usage(const std::string& name, const Uses& uses) const {
    std::int64_t sum = uses.contains(name) ? uses.at(name) : 0;
    for (const auto& [child, share] : tree)
      sum += share.parent == name ? std::max<std::int64_t>(Usage(child, uses) - Kept(child), 0) : 0;
    return sum;
  }
  [[nodiscard]] bool Allows(const Uses& uses) const {
    return std::ranges::all_of(tree, [&](const auto& entry) {
      const auto limit = entry.second.parent.empty() ? 0 : entry.second.borrowing_limit;
      return !limit || Usage(entry.first, uses) <= Subtree(entry.first) + *limit;
    });
  }

  std::map<std::string, Quota> tree;
};

class TeamsWorld {
 public:
  // A world that is `curious` asks for every reason and for advice as it goes.
  TeamsWorld(unsigned seed, bool curious) : random_(seed), curious_(curious) {
    for (int i = Pick(1, 6); i > 0; --i) {
      nodes_.push_back(Server("n" + std::to_string(i), 1 << Pick(1, 3), kFlavors[Pick(0, 1)]));
      engine().SetNode(nodes_.back());
    }
    const bool fair = Pick(0, 1) == 0;
    const int cohorts = Pick(1, 4);
    for (int i = 0; i < cohorts; ++i)
      AddMember("c" + std::to_string(i), i == 0 ? "" : "c" + std::to_string(Pick(0, i - 1)), fair);
    queues_ = Pick(2, 6);
    for (int i = 0; i < queues_; ++i)
      AddMember("q" + std::to_string(i), Pick(0, 7) == 0 ? "" : "c" + std::to_string(Pick(0, cohorts - 1)), fair);
    engine().SetPolicy(scenario_.policy);
  }

  // Returns all that was decided, as text.
  std::string Play() {
    for (int wave = 0; wave < 3 && !::testing::Test::HasFailure(); ++wave) {
      for (int i = Pick(10, 30); i > 0; --i) {
        RunUntil(now() + Seconds(Pick(0, 2) == 0 ? 0 : Pick(1, 900)));
        Arrive();
        Decide();
      }
      FreezeAndSettle();
    }
    RunUntil(now() + 2000h);
    EXPECT_TRUE(jobs_.empty() || ::testing::Test::HasFailure()) << Join(KeysOf(jobs_), " ") << " never finished";
    return story;
  }

  std::string story;
  int evictions = 0;

 private:
  struct Task {
    Workload workload;
    Duration length{};
    std::map<std::string, Allocation> pods;
    Time end = kFarFuture;
    bool evicted = false;
    bool owed = false;  // Others were evicted for it, and it has not started since.
  };

  engine::Engine& engine() { return scenario_.engine; }
  Time& now() { return scenario_.now; }
  int Pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  void AddMember(const std::string& name, const std::string& parent, bool fair) {
    const bool is_queue = name[0] == 'q';
    ResourceGroup group{{kGpu}};
    for (const std::string& flavor : kFlavors) {
      Quota& share = books_[flavor].tree[name] = {parent, Pick(0, is_queue ? 6 : 2) * kMilli};
      FlavorQuota& quota = group.flavors.emplace_back(FlavorQuota{flavor, {{kGpu, share.nominal}}});
      if (!parent.empty() && Pick(0, 3) == 0) share.borrowing_limit = quota.borrowing_limit[kGpu] = Pick(0, 6) * kMilli;
      if (!parent.empty() && Pick(0, 3) == 0)
        share.lending_limit = quota.lending_limit[kGpu] = std::min(share.nominal, Pick(0, 4) * kMilli);
    }
    const Membership membership{parent, fair ? std::optional(Pick(0, 6) * 500) : std::nullopt};
    if (!is_queue) {
      scenario_.policy.cohorts[name] = {{group}, membership};
      return;
    }
    ClusterQueue& queue = scenario_.Queue(name, {{kFlavors[0], 0}, {kFlavors[1], 0}});
    queue.groups = {group};
    queue.membership = membership;
    queue.preemption = {static_cast<Victims>(Pick(0, 2)),
                        std::array{Victims::kNever, Victims::kLowerPriority, Victims::kAny, Victims::kAny}[Pick(0, 3)]};
    queue.preemption.while_borrowing = queue.preemption.reclaim != Victims::kNever && Pick(0, 1) == 0;
    queue.fungibility = {Pick(0, 1) == 0, Pick(0, 3) != 0};
    queue.fungibility.prefer_preemption =
        queue.fungibility.next_when_borrowing && queue.fungibility.next_when_preempting && Pick(0, 1) == 0;
    queue.strict_fifo = Pick(0, 4) == 0;
    queue.by_past_use = Pick(0, 4) == 0;
    scenario_.policy.local_queues["default"][name + "-too"] = {name};
  }

  static std::string QueueOf(const Task& job) { return job.workload.queue.substr(0, 2); }
  static std::int64_t MilliOfPod(const Task& job) {
    const Demand& demand = job.workload.pod_sets[0].demand;
    return demand.cards * (demand.share.whole() ? kMilli : demand.share.fraction.value);
  }

  // On an empty fleet, with no quota in use.
  bool CanFit(const Task& job) {
    const Demand& demand = job.workload.pod_sets[0].demand;
    const auto seats = [&](const std::string& model) {
      std::int64_t count = 0;
      for (const Node& node : nodes_) {
        if (!model.empty() && node.labels.at("model") != model) continue;
        count +=
            std::ssize(node.cards) / demand.cards * (demand.share.whole() ? 1 : kMilli / demand.share.fraction.value);
      }
      return count;
    };
    const std::int64_t count = std::ssize(job.workload.pod_sets[0].pods);
    if (job.workload.queue.empty()) return seats("") >= count;
    return std::ranges::any_of(kFlavors, [&](const std::string& flavor) {
      return seats(flavor) >= count && books_[flavor].Allows({{QueueOf(job), MilliOfPod(job) * count}});
    });
  }

  void Arrive() {
    Job job("j" + std::to_string(++arrivals_));
    job.Gpus(std::array{1, 1, 1, 2, 2, 4, 8}[Pick(0, 6)]).Priority(Pick(0, 2));
    if (Pick(0, 5) == 0) job.Gpus(1).GpuMilli(250 * Pick(1, 3));
    if (Pick(0, 5) == 0) job.Pods(Pick(2, 3));
    if (Pick(0, 9) > 0) job.Queue("q" + std::to_string(Pick(0, queues_ - 1)) + (Pick(0, 1) == 0 ? "" : "-too"));
    Task task{job.Like(std::to_string(Pick(0, 3))).workload(), Seconds(Pick(60, 20'000))};
    task.workload.arrival = arrivals_;
    if (Pick(0, 1) == 0) task.workload.limit = task.length * Pick(1, 3);
    Submit(task);
    const bool refused = engine().Explain(task.workload.id).value_or(Wait{}).reason == Reason::kNeverFits;
    EXPECT_NE(refused, CanFit(task)) << task.workload.id;
    if (refused) {
      engine().Withdraw(task.workload.id);
    } else {
      jobs_.emplace(job.workload().id, task);
    }
  }

  void Submit(Task& job) {
    // It may take over what is held for a lower priority.
    for (auto& [id, other] : jobs_) other.owed &= other.workload.priority >= job.workload.priority;
    job.workload.since = now();
    engine().Submit(job.workload);
  }

  void RunUntil(Time until) {
    while (!::testing::Test::HasFailure()) {
      Time next = engine().next_wake();
      for (const auto& [id, job] : jobs_) next = std::min(next, job.end);
      if (next > until) break;
      scenario_.Pass(std::max(next - now(), Duration(0)));
      for (auto job = jobs_.begin(); job != jobs_.end();)
        job = job->second.end <= now() && Leave(job->second) ? jobs_.erase(job) : std::next(job);
      Decide();
    }
    scenario_.Pass(until - now());
  }

  // Says whether it has finished.
  bool Leave(Task& job) {
    const bool evicted = std::exchange(job.evicted, false);
    for (const auto& [pod, allocation] : std::exchange(job.pods, {}))
      engine().Release(pod, evicted ? engine::Engine::Ending::kCutShort : engine::Engine::Ending::kEndedOnItsOwn);
    job.end = kFarFuture;
    if (evicted) Submit(job);
    return !evicted;
  }

  // With nothing arriving and nothing finishing, evictions must stop. Time alone can bring a few more, as reservations
  // begin and past use fades.
  void FreezeAndSettle() {
    frozen_ = true;
    for (auto& [id, job] : jobs_) job.end = job.evicted ? job.end : kFarFuture;
    int settled = -1;
    for (int spell = 0; spell < 5 && settled != evictions; ++spell) {
      settled = evictions;
      RunUntil(now() + 12h);
    }
    EXPECT_EQ(evictions, settled) << "evictions went on";
    frozen_ = false;
    for (auto& [id, job] : jobs_) job.end = job.pods.empty() || job.evicted ? job.end : now() + job.length;
  }

  void Decide() {
    const engine::Plan plan =
        engine().Decide(curious_ ? engine::Engine::Waits::kList : engine::Engine::Waits::kLeaveOut);
    for (const auto& [pod, allocation] : plan.starts) {
      Task& job = jobs_.at(pod.substr(0, pod.find('-')));
      job.pods[pod] = allocation;
      job.end = frozen_ ? kFarFuture : now() + job.length;
      job.owed = false;
      story += pod + "=" + Fate(plan, pod) + " ";
    }
    std::map<std::string, size_t> evicted;
    for (const engine::Eviction& eviction : plan.evictions) {
      if (++evicted[eviction.workload] == 1) Evict(eviction);
    }
    for (const engine::Eviction& eviction : plan.evictions)
      jobs_.at(eviction.beneficiary).owed = jobs_.at(eviction.beneficiary).pods.empty();
    // So may a job that takes back what is held for a guest or a borrower.
    for (const auto& [pod, node] : plan.nominations) {
      const Task& winner = jobs_.at(pod.substr(0, pod.find('-')));
      for (auto& [id, other] : jobs_) other.owed &= !MayOvertake(winner, other);
    }
    for (const auto& [id, count] : evicted)
      EXPECT_EQ(count, jobs_.at(id).pods.size()) << "part of the gang " << id << " was evicted";
    CheckBooks();
    CheckWaits();
  }

  bool MayOvertake(const Task& winner, const Task& other) {
    if (QueueOf(winner).empty() || QueueOf(winner) == QueueOf(other)) return false;
    return QueueOf(other).empty() ||
           scenario_.policy.cluster_queues.at(QueueOf(winner)).preemption.reclaim != Victims::kNever;
  }

  void Evict(const engine::Eviction& eviction) {
    Task& victim = jobs_.at(eviction.workload);
    Task& winner = jobs_.at(eviction.beneficiary);
    EXPECT_FALSE(std::exchange(victim.evicted, true)) << eviction.workload << " was evicted twice";
    victim.end = now() + Seconds(Pick(0, 60));
    EXPECT_FALSE(winner.owed) << eviction.beneficiary << " needed a second round of victims";
    ++evictions;
    story += "-" + eviction.workload + " ";
    const std::int64_t lead = winner.workload.priority - victim.workload.priority;
    if (QueueOf(victim).empty() || QueueOf(winner).empty()) {
      const bool has_guests = scenario_.policy.HasGpuQuota() && QueueOf(victim) != QueueOf(winner);
      EXPECT_TRUE(has_guests ? QueueOf(victim).empty() : lead > 0) << eviction.message;
      return;
    }
    const PreemptionPolicy& policy = scenario_.policy.cluster_queues.at(QueueOf(winner)).preemption;
    const Victims rule = QueueOf(victim) == QueueOf(winner) ? policy.within_queue : policy.reclaim;
    const bool newer_equal =
        rule == Victims::kLowerOrNewerEqualPriority && lead == 0 && victim.workload.arrival > winner.workload.arrival;
    EXPECT_TRUE(rule == Victims::kAny || (rule != Victims::kNever && lead > 0) || newer_equal) << eviction.message;
    if (QueueOf(victim) == QueueOf(winner)) return;
    const std::string& flavor = victim.pods.begin()->second.charges.at(0).flavor;
    EXPECT_GT(UsesOf(flavor)[QueueOf(victim)], books_[flavor].tree.at(QueueOf(victim)).nominal)
        << eviction.workload << " had not borrowed";
  }

  Books::Uses UsesOf(const std::string& flavor) {
    Books::Uses uses;
    for (const auto& [id, job] : jobs_) {
      for (const auto& [pod, allocation] : job.pods) {
        if (!allocation.charges.empty() && allocation.charges[0].flavor == flavor)
          uses[QueueOf(job)] += MilliOfPod(job);
      }
    }
    return uses;
  }

  void CheckBooks() {
    std::map<std::string, std::int64_t> cards;
    for (const auto& [id, job] : jobs_) {
      EXPECT_TRUE(job.pods.empty() || job.pods.size() == job.workload.pod_sets[0].pods.size())
          << "part of the gang " << id;
      for (const auto& [pod, allocation] : job.pods) {
        for (const HeldCard& card : allocation.cards)
          EXPECT_LE(cards[card.uuid] += MilliOfPod(job) / std::ssize(allocation.cards), kMilli) << card.uuid;
      }
    }
    for (const std::string& flavor : kFlavors)
      EXPECT_TRUE(books_[flavor].Allows(UsesOf(flavor))) << "over the quota of " << flavor;
  }

  void CheckWaits() {
    const bool any_leaving = std::ranges::any_of(jobs_, [](const auto& entry) { return entry.second.evicted; });
    for (const auto& [id, job] : jobs_) {
      if (!job.pods.empty()) continue;
      EXPECT_TRUE(any_leaving || !job.owed) << id << " has not started, though its victims have left";
      if (!curious_ || engine().next_wake() <= now()) continue;
      EXPECT_TRUE(engine().Explain(id)) << id << " waits for no reason";
      if (const auto advice = ++questions_ % 200 == 0 ? engine().PrepareAdvice(id, {}) : nullptr) advice();
    }
  }

  std::mt19937 random_;
  bool curious_;
  Scenario scenario_{};
  std::vector<Node> nodes_;
  std::map<std::string, Books> books_;  // By flavor.
  std::map<std::string, Task> jobs_;
  int queues_ = 0;
  int arrivals_ = 0;
  int questions_ = 0;
  bool frozen_ = false;
};

TEST(TeamProperties, EveryEvictionServesAJobEvictionsStopAndEveryJobThatCanFitFinishes) {
  const std::vector<unsigned> seeds = Seeds(20);
  unsigned evictions = 0;
  for (const unsigned seed : seeds) {
    if (HasFailure()) break;
    SCOPED_TRACE("seed " + std::to_string(seed));
    TeamsWorld world(seed, false);
    const std::string story = world.Play();
    evictions += world.evictions;
    if (!HasFailure()) {
      EXPECT_EQ(TeamsWorld(seed, true).Play(), story) << "asking why changed a decision";
    }
  }
  EXPECT_GT(evictions, 5 * seeds.size());
  RecordProperty("evictions", static_cast<int>(evictions));
}

}  // namespace
}  // namespace berth::testing
