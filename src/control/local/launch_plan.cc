#include "control/local/launch_plan.h"

#include <algorithm>
#include <set>

#include "control/local/environment.h"
#include "control/local/podman.h"
#include "manifest/allocation.h"
#include "manifest/object.h"
#include "node/cards/simulated_smi.h"

namespace berth {
namespace {

using Indexes = std::vector<int>;

class Planner {
 public:
  static Result<Planner> For(const PodOnNode& place) {
    const auto allocation = ReadAllocation(place.pod);
    const auto user = ParseUser(AnnotationOf(place.pod, kUserAnnotation));
    if (!allocation || !user) return Fail("the pod has no allocation or no user");
    Planner planner(place, *user);
    for (const HeldCard& held : allocation->cards) {
      const auto card = std::ranges::find(place.node.cards, held.uuid, &Card::uuid);
      if (card == place.node.cards.end()) return Fail("its card {} is no longer on the node", held.uuid);
      planner.cards_.push_back(static_cast<int>(card - place.node.cards.begin()));
      planner.share_ = held.share;
    }
    return planner;
  }

  [[nodiscard]] const PodSpec& spec() const { return spec_; }

  // All but the programs.
  [[nodiscard]] Launch Frame() const {
    Launch launch{.id = RunIdOf(place_.pod),
                  .user = user_,
                  .umask = static_cast<mode_t>(place_.caller["umask"].AsInt(022)),
                  .cpus = NearbyCpus()};
    for (int i = 0; place_.host.hides_cards && i < std::ssize(place_.node.cards); ++i) {
      const int minor = place_.node.cards[i].minor;
      if (minor >= 0 && std::ranges::count(cards_, i) == 0) launch.hidden_cards.push_back(minor);
    }
    return launch;
  }

  [[nodiscard]] Program ProgramOf(size_t index) const {
    const Container& container = spec_.containers[index];
    StringMap variables = DeclaredEnvironment(container, place_.pod);
    for (const auto& [name, value] : BerthVariables(CardsOf(index))) variables[name] = value;
    const auto expand = [&](Strings words) {
      for (std::string& word : words) word = ExpandReferences(word, variables);
      return words;
    };
    ImageRun run{.name = ContainerName(index),
                 .image = container.image,
                 .command = expand(container.command),
                 .args = expand(container.args),
                 .folder = container.working_dir};
    run.variables = std::move(variables);
    Program program = RunsInImage(place_.host, container) ? InImage(std::move(run), index) : OnHost(std::move(run));
    program.role = container.role;
    return program;
  }

  [[nodiscard]] std::string ContainerName(size_t index) const {
    return fmt::format("berth-{}-{}", RunIdOf(place_.pod), index);
  }

  [[nodiscard]] StringMap Outside() const {
    return place_.caller.is_null() ? LoginEnvironment(user_.uid) : place_.caller["environment"].AsStringMap();
  }

 private:
  Planner(const PodOnNode& place, User user) : place_(place), user_(user) {
    Findings ignored;
    spec_ = ReadPod(Field(place.pod, ignored));
  }

  // Containers that ask for cards get them in turn, and an init container hands its own on. Cards that came with a
  // profile or an annotation are seen by the containers that ask for none.
  [[nodiscard]] Indexes CardsOf(size_t index) const {
    const auto asked = [&](size_t i) { return AmountOf(spec_.containers[i].requests, kGpu) / kMilli; };
    const auto total = std::ssize(cards_);
    std::int64_t taken = 0;
    for (size_t i = 0; i < (asked(index) > 0 ? index : spec_.containers.size()); ++i) {
      if (spec_.containers[i].role != Container::Role::kInit) taken = std::min(taken + asked(i), total);
    }
    return {cards_.begin() + taken,
            cards_.begin() + (asked(index) > 0 ? std::min(taken + asked(index), total) : total)};
  }

  // None if they would be fewer than the pod asked for, or if the node's CPUs are simulated.
  [[nodiscard]] Indexes NearbyCpus() const {
    if (place_.node.simulated) return {};
    std::set<int> cpus;
    for (const int card : cards_) {
      const Indexes near = ParseNumberList(place_.node.cards[card].cpus).value_or(Indexes{});
      if (near.empty()) return {};
      cpus.insert(near.begin(), near.end());
    }
    const std::int64_t asked = AmountOf(ReadAllocation(place_.pod).value_or(Allocation{}).resources, kCpu);
    return std::ssize(cpus) * kMilli < asked ? Indexes{} : Indexes(cpus.begin(), cpus.end());
  }

  [[nodiscard]] Strings UuidsOf(const Indexes& cards) const {
    Strings uuids;
    for (const int card : cards) uuids.push_back(place_.node.cards[card].uuid);
    return uuids;
  }

  [[nodiscard]] StringMap BerthVariables(const Indexes& cards) const {
    StringMap variables = place_.node.simulated ? SimulatedSmiVariables(place_.node, cards) : StringMap{};
    variables.insert({{"CUDA_VISIBLE_DEVICES", Join(UuidsOf(cards), ",")},
                      {kPodUidVariable, RunIdOf(place_.pod)},
                      {"BERTH_POD", KeyOf(place_.pod).name},
                      {"BERTH_NODE", place_.node.name}});
    if (share_.value > 0) variables["BERTH_GPU_MEMORY_MIB"] = std::to_string(share_.value >> 20);
    return variables;
  }

  [[nodiscard]] Program OnHost(ImageRun run) const {
    run.variables.merge(Outside());
    run.variables.emplace("PYTHONUNBUFFERED", "1");  // Its output is a pipe, which Python would hold back.
    if (place_.node.simulated) run.variables["PATH"].insert(0, place_.host.simulated_tools + ":");
    if (run.folder.empty()) run.folder = IsFolder(AccountOf(user_.uid).home) ? AccountOf(user_.uid).home : "/";
    run.command.insert(run.command.end(), run.args.begin(), run.args.end());
    return {.argv = run.command, .env = Assignments(run.variables), .folder = run.folder};
  }

  [[nodiscard]] Program InImage(ImageRun run, size_t index) const {
    for (const auto& [name, value] : place_.caller["environment"].AsStringMap()) {
      if (!BelongsToHost(name)) run.variables.emplace(name, value);
    }
    run.variables.emplace("PYTHONUNBUFFERED", "1");
    run.mounts = HostPathMounts(place_.pod, spec_.containers[index].name);
    if (const std::string& folder = place_.caller["folder"].text(); folder.size() > 1)
      run.mounts.push_back(folder + ":" + folder);
    if (place_.node.simulated) {
      run.mounts.push_back(place_.host.simulated_tools + "/nvidia-smi:/usr/local/bin/nvidia-smi:ro");
    } else {
      run.devices = UuidsOf(CardsOf(index));
    }
    return PodmanRun(place_.host, run, Outside());
  }

  const PodOnNode& place_;
  User user_;
  PodSpec spec_;
  Indexes cards_;
  Bytes share_;
};

}  // namespace

Result<Launch> PlanLaunch(const PodOnNode& place) {
  const Planner planner = BERTH_TRY(Planner::For(place));
  Launch launch = planner.Frame();
  launch.restart = planner.spec().restart;
  launch.grace = Seconds(planner.spec().grace_seconds);
  launch.deadline = Seconds(planner.spec().deadline_seconds.value_or(0));
  for (size_t i = 0; i < planner.spec().containers.size(); ++i) launch.programs.push_back(planner.ProgramOf(i));
  return launch;
}

Result<Launch> PlanExec(const PodOnNode& place, const std::string& container, const Strings& command,
                        const std::string& term) {
  const Planner planner = BERTH_TRY(Planner::For(place));
  const std::vector<Container>& containers = planner.spec().containers;
  const size_t index = BERTH_TRY(FindContainer(containers, container));
  Program program = planner.ProgramOf(index);
  if (RunsInImage(place.host, containers[index])) {
    program = PodmanExec(place.host, planner.ContainerName(index), command, !term.empty(), planner.Outside());
  } else {
    program = {.argv = command, .env = std::move(program.env), .folder = std::move(program.folder)};
  }
  if (!term.empty()) {
    std::erase_if(program.env, [](const std::string& entry) { return entry.starts_with("TERM="); });
    program.env.push_back("TERM=" + term);
  }
  Launch launch = planner.Frame();
  launch.programs = {std::move(program)};
  launch.streams = term.empty() ? Launch::Streams::kInherited : Launch::Streams::kTerminal;
  return launch;
}

}  // namespace berth
