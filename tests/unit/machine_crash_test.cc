// Kills berth at every step of buying and removing, amid errors, lost replies, stock-outs and lost machines.
// unit/test_cloud.h checks each order and removal as it comes. BERTH_SEEDS sets how many worlds are played.
#include "unit/seeds.h"
#include "unit/test_cluster_api.h"
#include "unit/test_nebius.h"
#include "unit/test_oci_memory_cluster.h"

namespace berth::testing {
namespace {

constexpr int kGroupSize = 5;

Value GroupOf(const TestCloud& cloud) {
  return FromYaml(fmt::format("{{kind: NodeGroup, metadata: {{name: g}}, spec: {{maxNodes: {}, idleTime: 20s, {}}}}}",
                              kGroupSize, cloud.GroupSpec()));
}

void Submit(TestCloud& cloud, const std::string& name, bool in_gang) {
  static const Value kPod = FromYaml(
      "{kind: Pod, metadata: {namespace: x}, spec: {schedulerName: berth, containers: [{name: c, resources: {limits: "
      "{nvidia.com/gpu: 8}}}]}}");
  Value pod = kPod;
  pod.At("metadata").At("name") = pod.At("metadata").At("uid") = name;
  if (in_gang) {
    pod.At("metadata").At("labels").At(kPodGroupLabel) = "gang";
    Annotate(pod, kPodGroupSizeAnnotation, "2");
  }
  cloud.Put(pod);
}

// A gang of two, later two single pods, and now and then another scheduler's pod on a node that is not cordoned.
class Story {
 public:
  explicit Story(TestCloud& cloud) : cloud_(cloud) {
    cloud.fault_percent = 15;
    for (const char* name : {"gang-0", "gang-1"}) Submit(cloud, name, true);
  }

  void Play() {
    constexpr int kFaultyTicks = 300;
    constexpr int kMaxTicks = 4000;
    const auto any_tick = [&] { return static_cast<int>(cloud_.random() % (kFaultyTicks / 2)); };
    const std::array arrivals{any_tick(), any_tick()};
    const int loss = cloud_.Chance(50) ? any_tick() : -1;
    int deaf_until = 0;
    for (int tick = 0; tick < kFaultyTicks / 2 || !WhatIsLeft().empty(); ++tick, cloud_.now += Seconds(1)) {
      ASSERT_LT(tick, kMaxTicks) << "this is left: " << WhatIsLeft();
      if (tick == arrivals[0]) Submit(cloud_, "single-0", false);
      if (tick == arrivals[1]) Submit(cloud_, "single-1", false);
      if (tick == loss) LoseAMachine();
      if (tick == kFaultyTicks) cloud_.fault_percent = 0;
      if (!controller_) controller_.emplace(cloud_, group_);
      cloud_.Tick();
      RunNodes(tick < kFaultyTicks);
      if (tick >= deaf_until && cloud_.Chance(cloud_.fault_percent))
        deaf_until = tick + static_cast<int>(cloud_.random() % 25);
      try {
        for (int turn = 0; turn < 3; ++turn) {
          for (const auto& [pod, allocation] : controller_->Step(tick >= deaf_until).starts)
            Bind(scheduler::PodKey(pod), allocation.node);
          controller_->RunTasks();
        }
      } catch (const Killed&) {
        controller_.reset();
      }
      ASSERT_LE(cloud_.CountAlive(), kGroupSize);
    }
  }

 private:
  void Bind(const ObjectKey& key, const std::string& node) {
    const TestCloud::Instance& instance = cloud_.instances.at(node);
    EXPECT_TRUE(!instance.ended || instance.lost) << key.name << " was bound to a machine that was given back";
    Value pod = cloud_.objects.at(key);
    pod.At("spec").At("nodeName") = node;
    cloud_.Put(pod);
    ends_[key] = cloud_.now + Seconds(5 + cloud_.random() % 30);
  }

  void LoseAMachine() {
    for (auto& [id, instance] : cloud_.instances) {
      if (instance.ended || cloud_.Chance(50)) continue;
      instance.ended = cloud_.now;
      instance.lost = true;
      return;
    }
  }

  void RunNodes(bool has_foreign_pods) {
    std::erase_if(ends_, [&](const auto& entry) {
      if (entry.second <= cloud_.now) cloud_.Erase(entry.first);
      return entry.second <= cloud_.now;
    });
    for (const auto& [id, instance] : cloud_.instances) {
      if (const auto node = cloud_.objects.find({"Node", "", id});
          node != cloud_.objects.end() && instance.ended == cloud_.now - Seconds(50)) {
        node->second.At("spec").At("taints") = FromYaml("[{key: node.kubernetes.io/unreachable, effect: NoExecute}]");
        cloud_.Put(node->second);
      }
      if (!instance.boots || instance.ended || cloud_.now < instance.made + Seconds(15)) continue;
      if (joined_.insert(id).second) Join(id, instance.machine);
      const Value& node = cloud_.objects.at({"Node", "", id});
      const bool is_open = !node["spec"]["unschedulable"].is_null() && !node["spec"]["unschedulable"].IsTrue();
      if (!has_foreign_pods || !is_open || !cloud_.Chance(2)) continue;
      const ObjectKey foreign_pod{"Pod", "x", fmt::format("guest-{}", ++foreign_pods_)};
      cloud_.objects[foreign_pod] = FromYaml(
          fmt::format("{{kind: Pod, metadata: {{namespace: x, name: {}}}, spec: {{containers: [{{name: c}}]}}}}",
                      foreign_pod.name));
      Bind(foreign_pod, id);
    }
  }

  void Join(const std::string& name, const std::string& machine) {
    static const Value kNode = FromYaml("{kind: Node, status: {allocatable: {nvidia.com/gpu: 8, pods: 9}}}");
    Value node = kNode;
    node.At("metadata").At("name") = name;
    if (name.starts_with("instances.")) node.At("spec").At("providerID") = "oci://" + name;
    if (!machine.empty()) node.At("metadata").At("labels").At(kMachineLabel) = machine;
    cloud_.Put(node);
  }

  // Nothing once all pods have run, and all machines are gone.
  [[nodiscard]] std::string WhatIsLeft() const {
    if (!cloud_.objects.empty()) return cloud_.objects.begin()->first.name;
    return cloud_.CountAlive() > 0 ? Count(cloud_.CountAlive(), "machine") : cloud_.Leftovers();
  }

  TestCloud& cloud_;
  Value group_ = GroupOf(cloud_);
  std::optional<TestController> controller_;
  std::map<ObjectKey, Time> ends_;
  std::set<std::string> joined_;
  int foreign_pods_ = 0;
};

template <class Cloud>
void KillAtEachStep() {
  for (unsigned seed = 1; seed <= 1 + Seeds(30).size() / 100; ++seed) {
    Cloud calm(seed);
    Story(calm).Play();
    for (std::int64_t step = 1; step <= calm.steps && !::testing::Test::HasFailure(); ++step) {
      SCOPED_TRACE(fmt::format("seed {}, step {} of {}", seed, step, calm.steps));
      Cloud cloud(seed);
      cloud.kills_at = [step](std::int64_t at) { return at == step; };
      Story(cloud).Play();
    }
    EXPECT_GT(calm.steps, 100);
  }
}

template <class Cloud>
void KillAtRandom() {
  for (const unsigned seed : Seeds(25)) {
    if (::testing::Test::HasFailure()) break;
    SCOPED_TRACE(fmt::format("BERTH_SEED={}", seed));
    Cloud cloud(seed);
    const int percent = seed % 5 == 0 ? 0 : 4;
    cloud.kills_at = [&](std::int64_t /*at*/) { return cloud.fault_percent > 0 && cloud.Chance(percent); };
    Story(cloud).Play();
  }
}

TEST(MachineCrashes, AtEachStepOfOci) { KillAtEachStep<TestOci>(); }
TEST(MachineCrashes, AtEachStepOfOciMemoryClusters) { KillAtEachStep<TestOciMemoryCluster>(); }
TEST(MachineCrashes, AtEachStepOfNebius) { KillAtEachStep<TestNebius>(); }
TEST(MachineCrashes, AtEachStepOfClusterApi) { KillAtEachStep<TestClusterApi>(); }
TEST(MachineCrashes, AtRandomOfOci) { KillAtRandom<TestOci>(); }
TEST(MachineCrashes, AtRandomOfOciMemoryClusters) { KillAtRandom<TestOciMemoryCluster>(); }
TEST(MachineCrashes, AtRandomOfNebius) { KillAtRandom<TestNebius>(); }
TEST(MachineCrashes, AtRandomOfClusterApi) { KillAtRandom<TestClusterApi>(); }

TEST(MachineCrashes, AFabricTooSmallForAllOrdersIsUsedSoonAfterARestart) {
  TestOciMemoryCluster cloud(2);  // It has two hosts.
  Submit(cloud, "gang-0", true);
  Submit(cloud, "gang-1", true);
  Submit(cloud, "single", false);
  const auto run_until = [&](const auto& is_done) {
    TestController controller(cloud, GroupOf(cloud));
    for (const Time end = cloud.now + Seconds(300); !is_done() && cloud.now < end; cloud.now += Seconds(1)) {
      cloud.Tick();
      controller.Step(true);
      controller.RunTasks();
    }
    return is_done();
  };
  const auto is_ordered = [](const auto& entry) { return entry.second["status"]["operation"].text() == "order"; };

  ASSERT_TRUE(run_until([&] { return std::ranges::count_if(cloud.objects, is_ordered) == 3; }));
  EXPECT_TRUE(run_until([&] { return cloud.CountAlive() > 0; }));
}

}  // namespace
}  // namespace berth::testing
