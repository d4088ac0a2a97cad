#include <algorithm>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/settings.h"
#include "document/csv.h"
#include "report/runs.h"
#include "report/runs_page.h"
#include "simulation/summary.h"

namespace berth::cli {
namespace {

struct Variant {
  std::string name;
  simulation::Scenario scenario;
};

std::string FileNameOf(const std::string& path) {
  return path == "-" ? "standard input" : path.substr(path.rfind('/', path.size() - 2) + 1);
}

// The cluster as given, and one changed copy for each --what-if.
Result<std::vector<Variant>> ReadScenarios(const Arguments& arguments, Findings& findings) {
  std::vector<Node> listed;
  if (arguments.Has("nodes"))
    listed = simulation::ReadTraceNodes(BERTH_TRY(ReadSource(arguments.Get("nodes"))), findings);
  const auto load = [&](const Arguments& files) -> Result<Loaded> {
    Loaded loaded = checks::Load(BERTH_TRY(ReadSources(files)), "default", findings);
    if (!loaded.skipped.empty()) Tell(checks::DescribeSkipped(loaded));
    return loaded;
  };
  const Loaded base = arguments.Has("filename") ? BERTH_TRY(load(arguments)) : Loaded{};
  std::vector<Variant> scenarios{{"as it is", simulation::MakeScenario(listed, {&base}, findings)}};
  for (const std::string& path : arguments.All("what-if")) {
    const Loaded change = BERTH_TRY(load({{{"filename", {path}}}}));
    const std::string name = FileNameOf(path);
    scenarios.push_back(
        {name.substr(0, name.rfind('.')), simulation::MakeScenario(listed, {&base, &change}, findings)});
  }
  return scenarios;
}

// Every combination of a scenario, a --policy value and a --reserve-after value.
Result<std::vector<Variant>> Multiply(const std::vector<Variant>& scenarios, const Arguments& arguments) {
  const Strings policies = arguments.Has("policy") ? arguments.All("policy") : Strings{"learned"};
  const Strings waits = arguments.Has("reserve-after") ? arguments.All("reserve-after") : Strings{"1h"};
  std::vector<Variant> variants;
  for (const Variant& scenario : scenarios) {
    for (size_t i = 0; i < policies.size() * waits.size(); ++i) {
      const std::string& policy = policies[i / waits.size()];
      const std::string& wait = waits[i % waits.size()];
      Arguments chosen = arguments;
      chosen.options["policy"] = {policy};
      chosen.options["reserve-after"] = {wait};
      Strings name;
      if (scenarios.size() > 1) name.push_back(scenario.name);
      if (policies.size() > 1 || scenarios.size() * waits.size() == 1) name.push_back(policy);
      if (waits.size() > 1) name.push_back(wait == "never" ? "no reservations" : "reserve after " + wait);
      variants.push_back({Join(name, ", "), scenario.scenario});
      variants.back().scenario.settings = BERTH_TRY(SettingsOf(chosen));
      variants.back().scenario.settings.users_take_turns = true;
    }
  }
  return variants;
}

std::string FormatPlacements(const simulation::Trace& trace, const simulation::FillResult& result) {
  std::string text = ToCsvLine({"name", "node", "gpus"});
  for (size_t i = 0; i < trace.jobs.size(); ++i) {
    const Allocation place = result.placements[i].value_or(Allocation{});
    text += ToCsvLine({trace.jobs[i].about.id, place.node, Join(Value::Of(place.CardIndexes()).AsStrings(), "|")});
  }
  return text;
}

Status CheckFit(const Variant& variant, const simulation::Trace& trace, bool name_it) {
  const std::string prefix = name_it ? variant.name + ": " : "";
  if (variant.scenario.nodes.empty() && variant.scenario.groups.empty())
    return Fail("{}there are no nodes; give --nodes, or a SimulatedNode or NodeGroup with -f", prefix);
  const auto asks_memory = [](const simulation::TraceJob& job) { return job.demand.share.memory.value > 0; };
  const auto lacks_memory = [](const auto& node) {
    return !node->cards.empty() && node->cards.front().memory == simulation::kUnstatedCardMemory;
  };
  if (std::ranges::any_of(trace.jobs, asks_memory) && std::ranges::any_of(variant.scenario.nodes, lacks_memory))
    return Fail(
        "some jobs ask for card memory, and the nodes do not say how much a card has; give them a column "
        "gpu_memory_mib");
  constexpr size_t kMaxNamed = 5;
  Strings teams = simulation::TraceAdapter(variant.scenario, trace).TeamsWithoutQueue();
  if (teams.size() > kMaxNamed) teams[kMaxNamed] = "others";
  teams.resize(std::min(teams.size(), kMaxNamed + 1));
  if (!teams.empty())
    Tell(fmt::format("{}no quota limits the jobs of {}, for want of a LocalQueue of the tenant's name", prefix,
                     Join(teams, ", ")));
  return {};
}

Result<Value> Simulate(const Arguments& arguments, const Variant& variant, const simulation::Trace& trace) {
  if (arguments.Has("fill")) {
    if (!variant.scenario.groups.empty()) Tell("node groups are left out with --fill, where no time passes");
    const simulation::FillResult result = simulation::Fill(variant.scenario, trace);
    if (arguments.Has("placements")) BERTH_TRY(WriteFile(arguments.Get("placements"), FormatPlacements(trace, result)));
    return simulation::Summarize(variant.scenario, trace, result);
  }
  ProgressMeter meter(variant.name, std::ssize(trace.jobs));
  simulation::ReplayOptions options{.durations_as_limits = arguments.Has("durations-as-limits"),
                                    .estimates = arguments.Has("estimates"),
                                    .preemptible = arguments.Has("preemptible"),
                                    .progress = [&](std::int64_t done) { meter.Show(done); }};
  options.checkpoint_every = BERTH_TRY(DurationOption(arguments, "checkpoint-every"));
  if (arguments.Has("resume")) options.checkpoint_every = Duration(0);
  options.grace = BERTH_TRY(DurationOption(arguments, "grace")).value_or(options.grace);
  return simulation::Summarize(variant.scenario, trace, simulation::Replay(variant.scenario, trace, options));
}

Status CheckCall(const Arguments& arguments) {
  if (!arguments.Has("jobs")) return WrongCall("name the trace with --jobs");
  if (!arguments.Has("nodes") && !arguments.Has("filename")) return WrongCall("name the nodes with --nodes or -f");
  if (!arguments.Has("filename") && !arguments.words.empty())
    return WrongCall(fmt::format("it takes no {}", Quoted(arguments.words.front())));
  for (const char* option : {"durations-as-limits", "resume", "estimates", "grace", "reserve-after", "preemptible",
                             "max-spend", "checkpoint-every", "patience", "move-interval"}) {
    if (arguments.Has(option) && arguments.Has("fill"))
      return WrongCall(fmt::format("--{} has no effect with --fill, where no time passes", option));
  }
  if (arguments.Has("resume") && arguments.Has("checkpoint-every"))
    return WrongCall("give --resume or --checkpoint-every, not both");
  if (arguments.Has("placements") &&
      (!arguments.Has("fill") || arguments.Has("what-if") || arguments.All("policy").size() > 1))
    return WrongCall("--placements needs --fill, and a single run");
  for (const char* input : {"jobs", "nodes", "filename", "what-if"}) {
    for (const char* output : {"report", "placements"}) {
      if (arguments.Has(output) && Contains(arguments.All(input), arguments.Get(output)))
        return WrongCall(
            fmt::format("--{} would overwrite the input {}; give it another name", output, arguments.Get(output)));
    }
  }
  return {};
}

Result<int> RunSimulate(const Arguments& arguments) {
  BERTH_TRY(CheckCall(arguments));
  Findings findings;
  const std::vector<Variant> variants = BERTH_TRY(Multiply(BERTH_TRY(ReadScenarios(arguments, findings)), arguments));
  const simulation::Trace trace = simulation::ReadTrace(
      BERTH_TRY(ReadSource(arguments.Get("jobs"))),
      arguments.Has("fill") ? simulation::Times::kIgnored : simulation::Times::kRequired, findings);
  PrintFindings(findings.Lines());
  if (findings.has_error()) return kRefused;
  for (const Variant& variant : variants) BERTH_TRY(CheckFit(variant, trace, variants.size() > 1));
  std::vector<Value> runs;
  for (const Variant& variant : variants) {
    const Value figures = BERTH_TRY(Simulate(arguments, variant, trace));
    Value& run = runs.emplace_back(Value::Map({{"name", variant.name}}));
    for (const Value::Key& key : figures.keys()) run.At(key.name) = figures[key.name];
  }
  const std::string page =
      arguments.Has("report") ? report::FormatRunsPage(runs, FileNameOf(arguments.Get("jobs"))) : "";
  for (Value& run : runs) run.Erase("plots");
  // The first run's results are repeated at the top level, so that a script can ignore "runs".
  Value answer = runs.front();
  answer.At("runs") = Value::List(runs);
  if (!PrintStructured(arguments, answer)) Print(report::FormatRuns(runs));
  if (!page.empty()) BERTH_TRY(WriteFile(arguments.Get("report"), page));
  return kDone;
}

}  // namespace

Command SimulateCommand() {
  return {"simulate",
          "Replay a trace of jobs through the engine, and compare nodes, queues and policies",
          "--jobs CSV [--nodes CSV] [-f FILE]... [OPTIONS]",
          "  berth simulate --jobs examples/trace/week.csv -f examples/teams.yaml\n"
          "  berth simulate --jobs jobs.csv -f cluster.yaml --what-if four-more.yaml --report compare.html\n"
          "  berth simulate --fill --nodes examples/trace/nodes.csv --jobs examples/trace/jobs.csv --policy learned "
          "--policy fgd\n",
          {{"--jobs", "CSV", "Columns name, num_gpu, submit_s, duration_s and more; or Alibaba's openb form"},
           {"--nodes", "CSV", "Columns sn, cpu_milli, memory_mib, gpu, model"},
           {"-f,--filename", "FILE", "Queues, and further nodes; may be repeated"},
           {"--what-if", "FILE", "Another run, with these objects added or replaced; may be repeated"},
           {"--policy", "NAME", "How to pack (default: learned); repeat it to compare", kPolicyOption.choices},
           {"--reserve-after", "DURATION",
            "The wait that earns a reservation, or never (default: 1h); repeat it to compare"},
           kPatienceOption,
           kMoveOption,
           kHalfLifeOption,
           kMaxSpendOption,
           {"--preemptible", "", "Let every job use preemptible nodes"},
           {"--durations-as-limits", "", "Give each job its true duration as its time limit"},
           {"--grace", "DURATION", "How long an evicted job takes to stop (default: 30s)"},
           {"--resume", "", "Evicted jobs go on from where they were, and may be moved; otherwise they start anew"},
           {"--checkpoint-every", "DURATION", "As --resume, but they go on from their last checkpoint"},
           {"--estimates", "", "Measure the error of the likely starts that `why` gives, on a sample of jobs"},
           {"--report", "FILE.html", "Also write a page of plots"},
           {"--fill", "", "Offer each job once, in file order; none leaves"},
           {"--placements", "CSV", "With --fill, write name, node and gpus for each job here"},
           kOutputOption},
          Command::Takes::kWords,
          RunSimulate};
}

}  // namespace berth::cli
