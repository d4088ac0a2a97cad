#include "cli/fabric_test.h"

#include <csignal>

#include "base/process.h"
#include "cli/fabric_trials.h"
#include "cli/options.h"
#include "cli/targets.h"
#include "manifest/core/nodes.h"
#include "model/fabric.h"
#include "model/feature_discovery.h"
#include "nettest/bisection.h"

namespace berth::cli {
namespace {

using Nodes = std::map<std::string, Node>;

Result<Nodes> ChooseNodes(client::Client& client, const Arguments& arguments, const Strings& names) {
  Strings words{"nodes"};
  for (const std::string& name : names)
    words.push_back(name.starts_with("node/") ? name.substr(name.find('/') + 1) : name);
  Nodes nodes;
  for (const Value& object : BERTH_TRY(FetchTargets(client, BERTH_TRY(ParseTargets(arguments, words))))) {
    Findings ignored;
    Node node = manifest::ReadNodes(Field(object, ignored)).front();
    NoteDeparture(node);
    const bool has_gpus = AmountOf(node.allocatable, kGpu) > 0;
    if (has_gpus && node.departure.empty()) {
      nodes[KeyOf(object).name] = std::move(node);
    } else if (!names.empty()) {
      return Fail("node {} {}; leave it out", node.name, has_gpus ? node.departure : "has no whole GPUs");
    } else if (has_gpus) {
      Tell(fmt::format("node {} {}, and is left out", node.name, node.departure));
    }
  }
  if (nodes.empty()) return Fail("there is no node with GPUs to test");
  if (arguments.command.empty() && nodes.begin()->second.labels.contains(kSimulatedLabel))
    return Fail(
        "simulated nodes have no network to measure; after --, give a program that prints what nccl-tests would");
  return nodes;
}

// Groups nodes by fabric and GPU model. Within a group, nodes that share a switch are adjacent.
std::vector<nettest::Bisection> GroupNodes(const Nodes& nodes) {
  std::map<Strings, std::map<Strings, std::string>> groups;
  for (const auto& [name, node] : nodes) {
    const auto values = [&labels = node.labels](const Strings& keys) {
      Strings found;
      for (const std::string& key : keys) found.push_back(labels.contains(key) ? labels.at(key) : "");
      return found;
    };
    Strings place = values(CloudLevels());
    place.push_back(fmt::format("{:>64}", name));
    groups[values({kNetworkLabel, kNebiusFabricLabel, kOciFabricLabel, kProductLabel})][place] = name;
  }
  std::vector<nettest::Bisection> searches;
  for (const auto& [key, members] : groups) {
    Strings names;
    for (const auto& [place, name] : members) names.push_back(name);
    searches.emplace_back(std::move(names));
  }
  return searches;
}

struct Outcome {
  std::vector<report::JudgedRun> runs;
  int rounds = 0;
  Strings good;
  Strings slow;
  Strings undecided;
  Strings alone;  // Nodes tested alone, which says nothing about the network.
};

Result<Outcome> Search(FabricTrials& trials, std::vector<nettest::Bisection> searches,
                       const nettest::Baseline& baseline) {
  Outcome outcome;
  std::set<const nettest::Bisection*> unjudged;
  while (true) {
    std::vector<Strings> sets;
    std::vector<nettest::Bisection*> askers;
    for (nettest::Bisection& search : searches) {
      if (!unjudged.contains(&search)) std::ranges::move(search.NextRound(), std::back_inserter(sets));
      askers.resize(sets.size(), &search);
    }
    if (sets.empty()) break;
    Tell(fmt::format("round {}: {}", ++outcome.rounds, Count(std::ssize(sets), "test")));
    std::vector<report::JudgedRun> results = BERTH_TRY(trials.Run(sets, baseline));
    for (size_t i = 0; i < results.size(); ++i) {
      const nettest::Verdict& verdict = results[i].verdict;
      if (verdict.kind == nettest::Verdict::Kind::kUnjudged) {
        unjudged.insert(askers[i]);
      } else {
        askers[i]->Record(sets[i], !verdict.is_bad());
      }
      results[i].source = std::to_string(outcome.rounds);
      outcome.runs.push_back(std::move(results[i]));
    }
  }
  for (const nettest::Bisection& search : searches) {
    if (search.nodes().size() == 1) outcome.alone.push_back(search.nodes().front());
    std::ranges::copy(search.good(), std::back_inserter(outcome.good));
    std::ranges::copy(search.blamed(), std::back_inserter(outcome.slow));
    std::ranges::copy(search.Undecided(), std::back_inserter(outcome.undecided));
  }
  return outcome;
}

Status Quarantine(client::Client& client, const Nodes& nodes, const Outcome& outcome) {
  const auto label = [&](const std::string& name, StringMap set, Strings remove) {
    return client.Call(LabelRequest{{Selection::Of({"Node", "", name})}, std::move(set), std::move(remove), true});
  };
  for (const std::string& name : outcome.alone)
    Tell(fmt::format("{} was tested alone, which says nothing of the network, so its label stays; name a good node too",
                     name));
  for (const std::string& name : outcome.slow) {
    if (Contains(outcome.alone, name)) continue;
    BERTH_TRY(label(name, {{kFabricLabel, kSlow}}, {}));
    Tell(fmt::format("gangs now keep off {0}; `berth label node/{0} {1}-` ends that", name, kFabricLabel));
  }
  for (const std::string& name : outcome.good) {
    if (!nodes.at(name).labels.contains(kFabricLabel) || Contains(outcome.alone, name)) continue;
    BERTH_TRY(label(name, {}, {kFabricLabel}));
    Tell(fmt::format("gangs may use {} again", name));
  }
  return {};
}

std::string Conclude(const Outcome& outcome, bool any_bad, bool quarantines) {
  std::string text;
  if (!outcome.slow.empty())
    text += fmt::format("Slow: {}.{}\n", Join(outcome.slow, ", "),
                        quarantines ? "" : " With --quarantine, gangs are kept off such nodes.");
  if (!outcome.undecided.empty()) {
    text += fmt::format(
        "Undecided: {}.{}\n", Join(outcome.undecided, ", "),
        any_bad
            ? " No good node was found to compare them with; look at what they share, such as a switch or the image."
            : "");
  }
  if (!text.empty()) return text;
  return any_bad ? "Each node is good with some partner, so look at the switches and cables between them.\n"
                 : fmt::format("{} as fast as expected.\n", outcome.good.size() == 1
                                                                ? "The node is"
                                                                : fmt::format("All {} nodes are", outcome.good.size()));
}

}  // namespace

Result<int> TestFabric(const Arguments& arguments, const Strings& names, const nettest::Baseline& baseline) {
  client::Client client = BERTH_TRY(Connect(arguments));
  const Nodes nodes = BERTH_TRY(ChooseNodes(client, arguments, names));
  const Fd signals = WatchSignals({SIGINT, SIGTERM, SIGHUP});
  FabricTrials trials(client, arguments, nodes, signals);
  const Outcome outcome = BERTH_TRY(Search(trials, GroupNodes(nodes), baseline));
  const bool any_bad = std::ranges::any_of(outcome.runs, &nettest::Verdict::is_bad, &report::JudgedRun::verdict);
  const Value described = Value::Map({{"runs", report::DescribeRuns(outcome.runs)},
                                      {"rounds", outcome.rounds},
                                      {"slow", Value::Of(outcome.slow)},
                                      {"undecided", Value::Of(outcome.undecided)}});
  if (!PrintStructured(arguments, described))
    Print(report::FormatNcclRuns(outcome.runs, "ROUND") + "\n" +
          Conclude(outcome, any_bad, arguments.Has("quarantine")));
  if (arguments.Has("quarantine")) BERTH_TRY(Quarantine(client, nodes, outcome));
  return any_bad ? kRefused : kDone;
}

}  // namespace berth::cli
