// Gangs that greedy placement cannot place, against a brute-force search.
#include <random>
#include <span>

#include "unit/scenario.h"

namespace berth::testing {
namespace {

class SmallCase {
 public:
  explicit SmallCase(unsigned seed) : random_(seed) {
    for (int i = 0, count = Pick(2, 4); i < count; ++i) hosts_.push_back({2 * Pick(1, 4), 8 * Pick(1, 4), Pick(0, 1)});
    const int role_count = Pick(1, 3);
    for (int role = 0; role < role_count; ++role) {
      Role made{Pick(0, 4), 4 * Pick(1, 4)};
      if (Pick(0, 2) == 0) made.seeks = Term{Pick(0, role_count - 1), Pick(0, 2) == 0};
      if (Pick(0, 3) == 0) made.shuns = Term{Pick(0, role_count - 1), Pick(0, 2) > 0};
      roles_.push_back(made);
      pods_.insert(pods_.end(), Pick(1, role_count == 3 ? 2 : 3), role);
    }
    at_.assign(pods_.size(), -1);
  }

  // Tries every order of the pods and every node, by kube-scheduler's rules.
  bool FitsByBruteForce() {
    if (std::ranges::count(at_, -1) == 0) return true;
    if (!tried_.insert(at_).second) return false;
    for (size_t pod = 0; pod < pods_.size(); ++pod) {
      if (at_[pod] >= 0 || (pod > 0 && pods_[pod - 1] == pods_[pod] && at_[pod - 1] < 0)) continue;
      for (int host = 0; host < std::ssize(hosts_); ++host) {
        if ((only_ && (*only_)[pod] != host) || !Takes(host, pod)) continue;
        at_[pod] = host;
        const bool fits = FitsByBruteForce();
        at_[pod] = -1;
        if (fits) return true;
      }
    }
    return false;
  }

  // The engine's answer. A placement must be one that brute force can reach.
  bool IsStarted(std::string& fate) {
    Scenario s({});
    for (size_t i = 0; i < hosts_.size(); ++i) {
      Node node = Server(std::to_string(i), hosts_[i].gpus);
      node.allocatable[kCpu] = hosts_[i].cpus * kMilli;
      node.labels.insert({{"zone", std::to_string(hosts_[i].zone)}, {"host", node.name}});
      s.engine.SetNode(node);
    }
    Job gang = JobOf(0);
    for (int role = 1; role < std::ssize(roles_); ++role) gang.And(JobOf(role));
    const engine::Plan plan = s.Run({gang});
    fate = Fate(plan, "r0");
    if (plan.starts.empty()) return false;
    const std::map<std::string, Allocation> by_name(plan.starts.begin(), plan.starts.end());
    only_.emplace();
    for (const auto& [pod, allocation] : by_name) only_->push_back(std::stoi(allocation.node));
    tried_.clear();
    EXPECT_TRUE(only_->size() == pods_.size() && IsReachableInAnyRankOrder());
    return true;
  }

 private:
  struct Host {
    int gpus, cpus, zone;
  };
  struct Term {
    int role;
    bool by_host;
  };
  struct Role {
    int gpus, cpus;
    std::optional<Term> seeks, shuns;
  };

  int Pick(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }

  // The search takes a role's pods in their order, which need not be the order in which they can be placed.
  bool IsReachableInAnyRankOrder(size_t begin = 0) {
    if (begin == pods_.size()) {
      tried_.clear();
      return FitsByBruteForce();
    }
    const auto count = std::ranges::count(pods_, pods_[begin]);
    const std::span own = std::span(*only_).subspan(begin, count);
    std::ranges::sort(own);
    do {
      if (IsReachableInAnyRankOrder(begin + count)) return true;
    } while (std::ranges::next_permutation(own).found);
    return false;
  }

  [[nodiscard]] bool Takes(int host, size_t pod) const {
    const Role& role = roles_[pods_[pod]];
    const auto shares = [&](const Term& term, int other) {
      return term.by_host ? other == host : hosts_[other].zone == hosts_[host].zone;
    };
    Host left = hosts_[host];
    bool has_sought = false;
    bool is_near_sought = false;
    for (size_t other = 0; other < pods_.size(); ++other) {
      if (at_[other] < 0) continue;
      const Role& theirs = roles_[pods_[other]];
      if (at_[other] == host) left = {left.gpus - theirs.gpus, left.cpus - theirs.cpus, left.zone};
      if ((role.shuns && role.shuns->role == pods_[other] && shares(*role.shuns, at_[other])) ||
          (theirs.shuns && theirs.shuns->role == pods_[pod] && shares(*theirs.shuns, at_[other])))
        return false;
      const bool is_sought = role.seeks && role.seeks->role == pods_[other];
      has_sought |= is_sought;
      is_near_sought |= is_sought && shares(*role.seeks, at_[other]);
    }
    return role.gpus <= left.gpus && role.cpus <= left.cpus &&
           (!role.seeks || is_near_sought || (!has_sought && role.seeks->role == pods_[pod]));
  }

  [[nodiscard]] Job JobOf(int index) const {
    const auto term = [](const Term& of) {
      return PodTerm{.selector = SelectorOf({{"role", std::to_string(of.role)}}),
                     .topology_key = of.by_host ? "host" : "zone"};
    };
    const Role& role = roles_[index];
    PodConstraints constraints{.ns = "default", .labels = {{"role", std::to_string(index)}}};
    if (role.seeks) constraints.affinity = {term(*role.seeks)};
    if (role.shuns) constraints.anti_affinity = {term(*role.shuns)};
    Job job(fmt::format("r{}", index));
    job.Gpus(role.gpus).Cpus(role.cpus).Pods(static_cast<int>(std::ranges::count(pods_, index)));
    if (std::ranges::any_of(roles_, [](const Role& each) { return each.seeks || each.shuns; })) job.With(constraints);
    return job;
  }

  std::mt19937 random_;
  std::vector<Host> hosts_;
  std::vector<Role> roles_;
  std::vector<int> pods_;  // Each pod's role.
  std::vector<int> at_;    // Each pod's host, or -1.
  std::optional<std::vector<int>> only_;
  std::set<std::vector<int>> tried_;
};

TEST(GangSearch, EqualsBruteForceOnSmallCasesOfMixedSizesAndAffinities) {
  constexpr unsigned kCases = 10'000;
  unsigned fitting = 0;
  for (unsigned seed = 1; seed <= kCases && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SmallCase small(seed);
    const bool fits = small.FitsByBruteForce();
    std::string fate;
    EXPECT_EQ(small.IsStarted(fate), fits) << fate;
    fitting += fits ? 1 : 0;
  }
  EXPECT_THAT(fitting, ::testing::AllOf(::testing::Gt(kCases / 4), ::testing::Lt(kCases * 3 / 4)));
}

TEST(GangSearch, PlacesManyPodsOfTwoSizesThatMustAlternate) {
  Scenario s({});
  for (int i = 0; i < 300; ++i) s.engine.SetNode(Server(std::to_string(i), 8));
  EXPECT_EQ(s.Run({Job("learn").Gpus(4).Cpus(16).Pods(300).And(Job("load").Cpus(40).Pods(300))}).starts.size(), 600U);
}

TEST(GangSearch, SaysNeverOnlyWithAProof) {
  Scenario s({});
  for (int i = 0; i < 60; ++i) s.engine.SetNode(Server(std::to_string(i), 8));
  const auto gang = [](const std::string& name, int pods) {
    return Job(name).Gpus(1).Cpus(40).Pods(pods).And(Job(name + "b").Gpus(1).Cpus(25).Pods(50));
  };
  EXPECT_THAT(Fate(s.Run({gang("many", 61)}), "many"), Waits("NeverFits", ""));
  const PodConstraints apart{.ns = "default", .ports = {{80, "TCP"}}};
  EXPECT_THAT(Fate(s.Run({gang("hard", 40).With(apart)}), "hard"), Waits("Capacity", "not every arrangement"));
}

TEST(GangSearch, ARoleGetsOneModelIfItCanAndAnyIfItMust) {
  const auto labelled = [](const std::string& name, const std::string& model) {
    Node node = Server(name, 8, model);
    node.labels["nvidia.com/gpu.product"] = model;
    return node;
  };
  Scenario s({labelled("a", "A100-80GB"), labelled("h1", "H100-80GB"), labelled("h2", "H100-80GB")});
  for (const auto& [pod, allocation] : s.Run({Job("two").Gpus(4).Pods(3)}).starts) EXPECT_EQ(allocation.node[0], 'h');
  EXPECT_EQ(s.Run({Job("rest").Gpus(4).Pods(3)}).starts.size(), 3U);
}

TEST(GangSearch, AQuotaShortageCountsAllRolesAsNeeded) {
  Scenario s({Server("a", 8), Server("b", 8), Server("c", 8)});
  s.Queue("q", {{"any", 16}});
  s.Run({Job("first").Gpus(8).Queue("q")});
  EXPECT_THAT(Fate(s.Run({Job("set").Gpus(8).Queue("q").And(Job("other").Gpus(8).Cpus(1))}), "set"),
              Waits("Quota", "it needs 16 GPUs; queue \"q\" is using 8 of its 16"));
}

}  // namespace
}  // namespace berth::testing
