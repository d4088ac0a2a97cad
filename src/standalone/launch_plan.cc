#include "standalone/launch_plan.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "api/allocation.h"
#include "api/object.h"
#include "api/pipeline_kinds.h"
#include "devices/simulated/simulated_cards.h"
#include "manifest/core/attempts.h"
#include "manifest/core/references.h"
#include "standalone/checkpoints.h"
#include "standalone/environment.h"
#include "standalone/podman.h"
#include "standalone/rendezvous_ports.h"

namespace berth::standalone {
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
      planner.cards_.push_back(BERTH_TRY(devices::IndexOfCard(place.node, held)));
    }
    planner.held_ = allocation->cards;
    return planner;
  }

  [[nodiscard]] const manifest::PodSpec& spec() const { return spec_; }

  // The parts of the Launch that pods and `exec` commands share, without the programs.
  [[nodiscard]] runtime::Launch BaseLaunch() const {
    runtime::Launch launch{.id = RunIdOf(place_.pod),
                           .user = user_,
                           .umask = static_cast<mode_t>(place_.caller["umask"].AsInt(022)),
                           .cpus = NearbyCpus(),
                           .max_processes = place_.host.max_processes};
    if (place_.host.cgroup_version != 0) std::tie(launch.cgroup, launch.bounds) = std::pair(launch.id, Bounds());
    if (place_.device_manager != nullptr && place_.host.hides_cards)
      launch.hidden_devices = place_.device_manager->OthersDevices(held_);
    if (place_.device_manager != nullptr)
      launch.mps_pipes = place_.device_manager->GrantOf(held_).value_or(devices::Grant{}).mps_pipes;
    return launch;
  }

  [[nodiscard]] Result<runtime::Program> ProgramOf(size_t index) const {
    const manifest::Container& container = spec_.containers[index];
    StringMap variables = DeclaredEnvironment(container, place_.pod);
    variables.merge(DefaultVariables());
    const std::vector<HeldCard> held = HeldBy(index);
    variables.merge(RendezvousVariables(held.size()));
    devices::Grant grant = BERTH_TRY(place_.device_manager == nullptr ? devices::SimulatedGrant(place_.node, held)
                                                                      : place_.device_manager->GrantOf(held));
    const Node& node =
        place_.device_manager != nullptr && !held.empty() ? place_.device_manager->NodeAsItIs() : place_.node;
    grant.variables.merge(devices::CudaVariables(node, held, grant.devices, VisibleTo(container, held)));
    for (const auto& [name, value] : BerthVariables(grant)) variables[name] = value;
    const auto expand = [&](Strings words) {
      for (std::string& word : words) word = manifest::ExpandReferences(word, variables);
      return words;
    };
    ImageRun run{.name = ContainerName(index),
                 .image = container.image,
                 .command = expand(container.command),
                 .args = expand(container.args),
                 .folder = container.working_dir};
    run.variables = std::move(variables);
    runtime::Program program =
        RunsInImage(place_.host, container) ? BERTH_TRY(InImage(std::move(run), index, grant)) : OnHost(std::move(run));
    program.role = container.role;
    if (!SweepIndexSuffix().empty() && !CheckpointFolder().empty())
      program.checkpoint_folder = CheckpointFolder() + SweepIndexSuffix();
    return program;
  }

  [[nodiscard]] std::string ContainerName(size_t index) const {
    return fmt::format("berth-{}-{}", RunIdOf(place_.pod), index);
  }

  [[nodiscard]] StringMap HostEnvironment() const {
    return place_.caller.is_null() ? LoginEnvironment(user_.uid) : place_.caller["environment"].AsStringMap();
  }

 private:
  Planner(const PodOnNode& place, User user) : place_(place), user_(user) {
    Findings ignored;
    spec_ = manifest::ReadPod(Field(place.pod, ignored));
  }

  [[nodiscard]] runtime::ResourceBounds Bounds() const {
    const Resources requests = manifest::RequestsOf(spec_);
    std::int64_t milli_cards = 0;
    for (size_t i = 0; i < held_.size(); ++i) {
      const Card& card = place_.node.cards[cards_[i]];
      const HeldCard& held = held_[i];
      const double device = held.portion.profile.empty() ? 1 : PartOfCard(held.portion.profile, card.geometry);
      milli_cards += held.share.value > 0 && !held.portion.is_part()
                         ? Scale(held.share.value, kMilli, card.memory.value)
                         : static_cast<std::int64_t>(device * kMilli) / held.portion.replicas;
    }
    return {manifest::LimitOf(place_.pod, kMemory), manifest::LimitOf(place_.pod, kCpu), AmountOf(requests, kMemory),
            AmountOf(requests, kCpu), milli_cards / std::max<std::int64_t>(std::ssize(place_.node.cards), 1)};
  }

  // The GPUs assigned to a container, in order of GPU index.
  [[nodiscard]] std::vector<HeldCard> HeldBy(size_t container) const {
    std::set<std::string_view> resources;
    std::vector<HeldCard> cards;
    for (const HeldCard& held : held_) {
      if (resources.insert(held.asked_as()).second)
        std::ranges::copy(manifest::CardsOfContainer(spec_.containers, container, held_, held.asked_as()),
                          std::back_inserter(cards));
    }
    std::ranges::stable_sort(cards, {}, [&](const HeldCard& held) { return *devices::IndexOfCard(place_.node, held); });
    return cards;
  }

  // The indexes of the GPUs that a container can open, given the GPUs that it holds.
  [[nodiscard]] Indexes VisibleTo(const manifest::Container& container, const std::vector<HeldCard>& held) const {
    std::set<int> cards;
    if (place_.node.simulated || (RunsInImage(place_.host, container) && devices::HasDeviceFiles(place_.node))) {
      for (const HeldCard& each : held) cards.insert(*devices::IndexOfCard(place_.node, each));
    } else if (place_.host.hides_cards) {
      cards.insert(cards_.begin(), cards_.end());
    } else {
      for (int i = 0; i < std::ssize(place_.node.cards); ++i) cards.insert(i);
    }
    return {cards.begin(), cards.end()};
  }

  // The rendezvous variables for torchrun and similar launchers, whose default port would collide between jobs.
  [[nodiscard]] StringMap RendezvousVariables(size_t gpus) const {
    const std::string& port = place_.pod["status"][kRendezvousPortField].text();
    if (gpus == 0 || port.empty()) return {};
    StringMap variables{{"MASTER_ADDR", "127.0.0.1"},
                        {"PET_MASTER_ADDR", "127.0.0.1"},
                        {"MASTER_PORT", port},
                        {"PET_MASTER_PORT", port},
                        {"PET_NPROC_PER_NODE", std::to_string(gpus)}};
    // Values from the submitter's environment win, unless the submitter is itself a job that got them from berth.
    const Value& callers = place_.caller["environment"];
    if (callers[runtime::kPodUidVariable].is_null())
      std::erase_if(variables, [&](const auto& each) { return !callers[each.first].is_null(); });
    return variables;
  }

  // The CPUs local to the pod's GPUs. Empty if they are fewer than the pod requested, or if the node is simulated.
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

  [[nodiscard]] StringMap BerthVariables(const devices::Grant& grant) const {
    StringMap variables = grant.variables;
    variables.insert({{runtime::kPodUidVariable, RunIdOf(place_.pod)},
                      {"BERTH_POD", KeyOf(place_.pod).name},
                      {"BERTH_NODE", place_.node.name}});
    if (!grant.mps_pipes.empty()) variables["CUDA_MPS_PIPE_DIRECTORY"] = grant.mps_pipes;
    const std::string& attempt = AnnotationOf(place_.pod, kAttemptAnnotation);
    variables[manifest::kAttemptVariable] =
        attempt.empty() ? std::to_string(place_.pod["status"][kEvictions].AsInt() + 1) : attempt;
    return variables;
  }

  // Default variables, which a container's own `env` overrides.
  [[nodiscard]] StringMap DefaultVariables() const {
    const manifest::CheckpointPlace named = manifest::ParseCheckpoint(AnnotationOf(place_.pod, kCheckpointAnnotation))
                                                .value_or(manifest::CheckpointPlace{});
    StringMap variables{{manifest::kCheckpointUrlVariable, named.url},
                        {manifest::kCheckpointDirVariable, CheckpointFolder()}};
    if (!AnnotationOf(place_.pod, kNodesAnnotation).empty() && AnnotationOf(place_.pod, kRdmaAnnotation) != "none" &&
        !HostEnvironment().contains("NCCL_IB_HCA"))
      variables["NCCL_IB_HCA"] = SelectAdapters(place_.node);
    std::erase_if(variables, [](const auto& variable) { return variable.second.empty(); });
    for (const char* place : {manifest::kCheckpointUrlVariable, manifest::kCheckpointDirVariable}) {
      if (variables.contains(place)) variables[place] += SweepIndexSuffix();
    }
    return variables;
  }

  // The indexes of a sweep must not resume from each other's checkpoints.
  [[nodiscard]] std::string SweepIndexSuffix() const {
    const std::string& index = AnnotationOf(place_.pod, kSweepIndexAnnotation);
    return index.empty() ? "" : "/" + index;
  }

  [[nodiscard]] std::string CheckpointFolder() const {
    const manifest::CheckpointPlace named = manifest::ParseCheckpoint(AnnotationOf(place_.pod, kCheckpointAnnotation))
                                                .value_or(manifest::CheckpointPlace{});
    return named.url.empty() && named.folder.empty() ? CheckpointFolders::PathOf(place_.host.checkpoints, place_.pod)
                                                     : named.folder;
  }

  [[nodiscard]] runtime::Program OnHost(ImageRun run) const {
    run.variables.merge(HostEnvironment());
    run.variables.emplace("PYTHONUNBUFFERED", "1");  // Python would buffer output, since it goes to a pipe.
    if (place_.node.simulated) run.variables["PATH"].insert(0, place_.host.simulated_tools + ":");
    if (run.folder.empty()) run.folder = place_.caller["folder"].text();
    if (run.folder.empty()) run.folder = IsFolder(AccountOf(user_.uid).home) ? AccountOf(user_.uid).home : "/";
    run.command.insert(run.command.end(), run.args.begin(), run.args.end());
    return {.argv = run.command, .env = runtime::Assignments(run.variables), .folder = run.folder};
  }

  [[nodiscard]] Result<runtime::Program> InImage(ImageRun run, size_t index, const devices::Grant& grant) const {
    for (const auto& [name, value] : place_.caller["environment"].AsStringMap()) {
      if (!BelongsToHost(name)) run.variables.emplace(name, value);
    }
    run.variables.emplace("PYTHONUNBUFFERED", "1");
    run.reads_input = place_.input >= 0;
    run.on_terminal = isatty(place_.input) != 0;
    // podman moves a container into a cgroup of its own, unless it is rootless under version 1.
    if (place_.host.cgroup_version == 2 || (place_.host.cgroup_version == 1 && user_.uid == 0))
      run.memory_limit = Bounds().memory_limit;
    run.mounts = HostPathMounts(place_.pod, spec_.containers[index].name);
    run.as_caller =
        OwnerOf(place_.pod).value_or(ObjectKey{}).kind == "Notebook" || !LabelOf(place_.pod, kStepLabel).empty();
    if (const std::string& folder = place_.caller["folder"].text(); folder.size() > 1)
      run.mounts.push_back(folder + ":" + folder);
    if (const std::string folder = CheckpointFolder(); IsFolder(folder) && folder != place_.caller["folder"].text())
      run.mounts.push_back(folder + ":" + folder);
    if (!grant.mps_pipes.empty()) run.mounts.push_back(grant.mps_pipes + ":" + grant.mps_pipes);
    if (place_.node.simulated) {
      for (const char* tool : devices::kSimulatedTools) {
        if (const std::string path = fmt::format("/usr/local/bin/{}", tool); !IsInMount(run, path))
          run.mounts.push_back(fmt::format("{}/{}:{}:ro", place_.host.simulated_tools, tool, path));
      }
      return PodmanRun(place_.host, run, HostEnvironment());
    }
    run.devices = BERTH_TRY(CdiDevices(grant.devices));
    return PodmanRun(place_.host, run, HostEnvironment());
  }

  // The CDI names of the devices. A non-root server cannot write a CDI spec, so it uses the machine's, which does not
  // track changes to MIG instances.
  [[nodiscard]] Result<Strings> CdiDevices(Strings uuids) const {
    if (uuids.empty()) return uuids;
    Result<bool> has_own = place_.device_manager->WriteCdiSpec(uuids);
    const auto is_instance = [](const std::string& uuid) { return uuid.starts_with("MIG-"); };
    if (std::ranges::any_of(uuids, is_instance) && !BERTH_TRY(has_own))
      return Fail("the CDI spec is still being written");
    if (!devices::HasDeviceFiles(place_.node)) uuids = {"all"};
    for (std::string& uuid : uuids) uuid = fmt::format("{}={}", has_own == true ? devices::kCdiKind : kGpu, uuid);
    return uuids;
  }

  const PodOnNode& place_;
  User user_;
  manifest::PodSpec spec_;
  Indexes cards_;
  std::vector<HeldCard> held_;
};

}  // namespace

Result<runtime::Launch> PlanLaunch(const PodOnNode& place) {
  const Planner planner = BERTH_TRY(Planner::For(place));
  runtime::Launch launch = planner.BaseLaunch();
  launch.input = place.input;
  launch.is_input_a_terminal = isatty(place.input) != 0;
  launch.lingers = place.host.lingers;
  launch.restart = planner.spec().restart;
  launch.grace = Seconds(planner.spec().grace_seconds);
  for (size_t i = 0; i < planner.spec().containers.size(); ++i)
    launch.programs.push_back(BERTH_TRY(planner.ProgramOf(i)));
  return launch;
}

Result<runtime::Launch> PlanExec(const PodOnNode& place, const std::string& container, const Strings& command,
                                 const std::string& term) {
  const Planner planner = BERTH_TRY(Planner::For(place));
  const std::vector<manifest::Container>& containers = planner.spec().containers;
  const size_t index = BERTH_TRY(manifest::FindContainer(containers, container));
  runtime::Program program = BERTH_TRY(planner.ProgramOf(index));
  if (RunsInImage(place.host, containers[index])) {
    program = PodmanExec(place.host, planner.ContainerName(index), command, !term.empty(), planner.HostEnvironment());
  } else {
    program = {.argv = command, .env = std::move(program.env), .folder = std::move(program.folder)};
  }
  if (!term.empty()) {
    std::erase_if(program.env, [](const std::string& entry) { return entry.starts_with("TERM="); });
    program.env.push_back("TERM=" + term);
  }
  runtime::Launch launch = planner.BaseLaunch();
  launch.programs = {std::move(program)};
  launch.streams = term.empty() ? runtime::Launch::Streams::kInherited : runtime::Launch::Streams::kTerminal;
  return launch;
}

}  // namespace berth::standalone
