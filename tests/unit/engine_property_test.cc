// Random fleets, queues and jobs, with arrivals, ends and node changes. The books are kept here a second time, from
// what each job asked for, and share no code with the engine's.
#include <algorithm>
#include <random>

#include "unit/scenario.h"

namespace berth::testing {
namespace {

const Strings kModels{"T4", "V100", "H100-NVL", "H200"};

class World {
 public:
  explicit World(unsigned seed) : random_(seed) {
    for (int i = Pick(1, 5); i > 0; --i) SetRandomNode();
    for (const char* name : {"a", "b"}) {
      scenario_.Queue(name, {{PickModel(), Pick(0, 6)}, {"any", Pick(0, 10)}}).strict_fifo = Pick(0, 2) == 0;
    }
    engine().SetPolicy(scenario_.policy);
  }

  // Returns all that was decided, as text.
  std::string Play(engine::Engine::Waits waits) {
    std::string story;
    for (int step = 0; step < 60 && !::testing::Test::HasFailure(); ++step) {
      for (int changes = Pick(1, 4); changes > 0; --changes) Change();
      const engine::Plan plan = engine().Decide(waits);
      for (const auto& [pod, allocation] : plan.starts) story += pod + "=" + Fate(plan, pod) + " ";
      CheckPlan(plan, waits);
      CheckNodes();
      CheckQuota();
    }
    while (!running_.empty()) EndOnePod();
    CheckQuota();
    CheckNodes();
    return story;
  }

 private:
  struct Pod {
    Demand demand;
    std::string queue;
    Allocation allocation;
  };

  engine::Engine& engine() { return scenario_.engine; }
  int Pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }
  const std::string& PickModel() { return kModels[Pick(0, 3)]; }

  void SetRandomNode() {
    const std::string name = "n" + std::to_string(Pick(0, 5));
    if (!nodes_.contains(name)) nodes_[name] = Server(name, 1 << Pick(0, 3), PickModel());
    nodes_[name].cards[0].fault = Pick(0, 4) == 0 ? "broken" : "";
    engine().SetNode(nodes_[name]);
  }

  void SubmitRandomJob() {
    Job job("j" + std::to_string(++jobs_));
    job.Gpus(Pick(0, 4)).Cpus(Pick(1, 24)).Priority(Pick(0, 2)).Queue(Strings{"", "a", "b"}[Pick(0, 2)]);
    if (Pick(0, 3) == 0) job.Pods(Pick(2, 4));
    if (Pick(0, 4) == 0) job.On(PickModel());
    if (Pick(0, 4) == 0) job.Linked(Pick(0, 1) == 0 ? Link::kNvLink : Link::kNumaNode);
    if (const int kind = Pick(0, 4); kind < 2) {
      if (kind == 0) {
        job.GpuMilli(Pick(1, 1000));
      } else {
        job.GpuMib(Pick(1, 30000));
      }
    }
    waiting_[job.workload().id] = job.workload();
    scenario_.Submit(job);
  }

  template <class Map>
  auto TakeAny(Map& map) {
    return map.extract(std::next(map.begin(), Pick(0, static_cast<int>(map.size()) - 1)));
  }

  void EndOnePod() { engine().Release(TakeAny(running_).key()); }

  void Change() {
    const int kind = Pick(0, 11);
    if (kind < 6) SubmitRandomJob();
    if (kind >= 6 && kind < 10 && !running_.empty()) EndOnePod();
    if (kind == 10 && !waiting_.empty()) engine().Withdraw(TakeAny(waiting_).key());
    if (kind == 11) SetRandomNode();
  }

  void CheckPlan(const engine::Plan& plan, engine::Engine::Waits waits) {
    const std::map<std::string, Allocation> starts(plan.starts.begin(), plan.starts.end());
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
      const Workload& job = entry->second;
      const auto& [demand, pods] = job.pod_sets[0];
      const size_t started = std::ranges::count_if(pods, [&](const std::string& pod) { return starts.contains(pod); });
      ASSERT_TRUE(started == 0 || started == pods.size()) << "part of the gang " << job.id;
      for (const std::string& pod : started > 0 ? pods : Strings{})
        CheckAssignment(running_[pod] = {demand, job.queue, starts.at(pod)});
      if (started == 0) {
        const auto wait = engine().Explain(job.id);
        ASSERT_TRUE(wait && !wait->message.empty()) << job.id << " waits for no reason";
        EXPECT_EQ(plan.waits.contains(job.id), waits == engine::Engine::Waits::kList);
      }
      entry = started > 0 ? waiting_.erase(entry) : std::next(entry);
    }
  }

  void CheckAssignment(const Pod& pod) {
    const Node& node = nodes_.at(pod.allocation.node);
    CardSet cards = 0;
    for (const HeldCard& card : pod.allocation.cards) {
      cards |= CardBit(card.index);
      EXPECT_EQ(node.cards.at(card.index).fault, "");
    }
    EXPECT_EQ(CardCount(cards), pod.demand.cards);
    EXPECT_TRUE(node.gpu_topology.Joins(cards, pod.demand.link));
    EXPECT_TRUE(Matches(pod.demand.rules.selector, node.labels));
    EXPECT_EQ(pod.allocation.charges.size(), pod.queue.empty() || cards == 0 ? 0 : 1);
    for (const Charge& charge : pod.allocation.charges)
      EXPECT_THAT(charge.flavor, ::testing::AnyOf("any", node.labels.at("model")));
  }

  // The part of one card, from 0 to 1.
  [[nodiscard]] double PartOf(const Pod& pod) const {
    const Share& share = pod.demand.share;
    if (share.fraction.value > 0) return static_cast<double>(share.fraction.value) / 1000;
    const auto card = static_cast<double>(nodes_.at(pod.allocation.node).cards[0].memory.value);
    return share.memory.value > 0 ? static_cast<double>(share.memory.value) / card : 1;
  }

  void CheckNodes() {
    std::map<std::string, double> cards;
    std::map<std::string, std::int64_t> cpu;
    for (const auto& [name, pod] : running_) {
      EXPECT_LE(cpu[pod.allocation.node] += pod.demand.resources.at(kCpu), 64000);
      for (const HeldCard& card : pod.allocation.cards)
        EXPECT_LE(cards[card.uuid] += PartOf(pod), 1 + 1e-9) << card.uuid;
    }
    for (const engine::NodeState* present : engine().fleet().nodes()) {
      const engine::NodeState& state = *present;
      for (int i = 0; i < std::ssize(state.cards); ++i) {
        const Card& card = state.node->cards[i];
        EXPECT_EQ((state.idle & CardBit(i)) != 0, !cards.contains(card.uuid) && card.fault.empty()) << card.uuid;
      }
    }
  }

  void CheckQuota() {
    for (const auto& [name, queue] : scenario_.policy.cluster_queues) {
      for (const FlavorQuota& quota : queue.groups[0].flavors) {
        double used = 0;

        for (const auto& [id, pod] : running_) {
          if (pod.queue != name || pod.allocation.charges.empty() || pod.allocation.charges[0].flavor != quota.flavor)
            continue;
          used += PartOf(pod) * static_cast<double>(pod.demand.cards);
        }
        EXPECT_NEAR(static_cast<double>(engine().Used(name, quota.flavor, kGpu)) / 1e9, used, 1e-6) << name;
        EXPECT_LE(used, static_cast<double>(quota.nominal.at(kGpu)) / 1000 + 1e-6) << name;
      }
    }
  }

  std::mt19937 random_;
  Scenario scenario_{};
  std::map<std::string, Node> nodes_;
  std::map<std::string, Workload> waiting_;
  std::map<std::string, Pod> running_;
  int jobs_ = 0;
};

TEST(EngineProperties, NoOverCommitNoPartOfAGangNoLeakAndTheSamePlanAgain) {
  size_t decided = 0;
  for (unsigned seed = 1; seed <= 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const std::string story = World(seed).Play(engine::Engine::Waits::kLeaveOut);
    // Working out the reasons must not change a decision either.
    EXPECT_EQ(World(seed).Play(engine::Engine::Waits::kList), story);
    decided += std::ranges::count(story, '=');
  }
  EXPECT_GT(decided, 5000);
}

}  // namespace
}  // namespace berth::testing
