#include "devices/nvidia/sampler.h"

#include <algorithm>
#include <set>
#include <span>

#include "base/event_loop.h"

namespace berth::devices {
namespace {

using nvml::kSuccess;

// A pod's compute, given its card's or instance's (`whole`). `others` is whether others have processes there too.
double ShareOf(double whole, bool has_process, bool others) {
  if (whole == 0 || (!has_process && others)) return 0;
  return others ? NAN : whole;
}

// Fills `reading` from the pod's MIG instances. `gpu_holders` has the pods with processes on each instance, by id.
void AddInstances(PodReading& reading, const std::vector<HeldCard>& held,
                  const std::vector<MigCard::Instance>& instances, const CardReading& card,
                  std::map<unsigned, std::set<std::string>>& pods_on_instance, bool may_have_process) {
  double busy = 0;
  double total = 0;
  for (size_t i = 0; i < instances.size(); ++i) {
    const auto own = std::ranges::find_if(
        held, [&](const HeldCard& each) { return instances[i].about.IsAt(each.portion.profile, each.portion.start); });
    if (own == held.end()) continue;
    const std::set<std::string>& there = pods_on_instance[instances[i].id];
    const bool is_shared = own->portion.replicas > 1 && there.size() > there.count(reading.pod);
    const double whole = card.instances[i].compute;
    busy += card.instances[i].memory_total *
            (std::isnan(whole) && !may_have_process ? 0 : ShareOf(whole, may_have_process, is_shared));
    total += card.instances[i].memory_total;
  }
  if (total == 0) return;
  reading.compute = busy / total;
  reading.memory_total = total;
}

}  // namespace

void Sampler::ReadGauges(nvml::Device device, CardReading& card) const {
  const nvml::Functions& api = machine_.api();
  if (nvml::Utilization rates{}; api.utilization(device, &rates) == kSuccess) {
    card.compute = rates.gpu;
    card.memory_busy = rates.memory;
  }
  if (nvml::MemoryInFull memory{}; api.memory_in_full(device, &memory) == kSuccess) {
    card.memory = static_cast<double>(memory.used);
  } else if (nvml::Memory plain{}; api.memory(device, &plain) == kSuccess && plain.total > 0) {
    card.memory = static_cast<double>(plain.used);
  }
  unsigned number = 0;
  if (api.power(device, &number) == kSuccess) card.watts = number / 1000.0;
  if (api.temperature(device, nvml::kGpuSensor, &number) == kSuccess) card.celsius = number;
  if (api.clock(device, nvml::kSmClock, &number) == kSuccess) card.sm_megahertz = number;
  if (api.clock(device, nvml::kMemoryClock, &number) == kSuccess) card.memory_megahertz = number;
  if (nvml::Size energy = 0; api.energy(device, &energy) == kSuccess) card.millijoules = static_cast<double>(energy);
}

bool Sampler::AddCompute(nvml::Device device, Duration period, UseByPod& uses) const {
  constexpr unsigned kUsualRoom = 128;
  const auto since = std::chrono::microseconds((SystemClock().Now() - period).time_since_epoch()).count();
  std::vector<nvml::ProcessSample> samples;
  nvml::Code code = nvml::kInsufficientSize;
  unsigned count = 0;
  for (int attempt = 0; attempt < 3 && code == nvml::kInsufficientSize; ++attempt) {
    samples.resize(count += kUsualRoom);
    code = machine_.api().process_samples(device, samples.data(), &count, since);
  }
  if (code != kSuccess) return code == nvml::kNotFound;
  std::map<pid_t, std::pair<double, int>> sums;
  for (const nvml::ProcessSample& sample : std::span(samples).first(std::min<size_t>(count, samples.size()))) {
    // Video work keeps a card from being idle too. Some drivers give rubbish for a process that has just ended.
    const unsigned percent = std::max({sample.sm, sample.encoder, sample.decoder});
    if (sample.pid == 0 || percent > 100) continue;
    auto& [sum, number] = sums[static_cast<pid_t>(sample.pid)];
    sum += percent;
    ++number;
  }
  for (const auto& [pid, sum] : sums) {
    const std::string pod = holder_of_(pid);
    uses[uses.contains(pod) ? pod : ""].compute += sum.first / sum.second;
  }
  return true;
}

double Sampler::ComputeOf(nvml::Device device, const MigCard::Instance& instance) {
  constexpr Duration kShortest(150);  // The GPM counters are not updated more often than this.
  const nvml::Functions& api = machine_.api();
  Counters& last = counters_[instance.about.uuid];
  if (last.sample && Uptime() < last.taken + kShortest) return last.compute;
  nvml::GpmSample made = nullptr;
  if (api.make_gpm_sample(&made) != kSuccess) return NAN;
  Counters fresh{{made, api.free_gpm_sample}, Uptime()};
  if (api.sample_instance(device, instance.id, made) != kSuccess) fresh.sample.reset();
  if (fresh.sample && last.sample) {
    const auto question = std::make_unique<nvml::GpmRequest>(
        nvml::GpmRequest{nvml::kGpmVersion, 1, last.sample.get(), made, {{{nvml::kGpmBusy}}}});
    if (api.gpm_metrics(question.get()) == kSuccess && question->metrics[0].code == kSuccess)
      fresh.compute = std::clamp(question->metrics[0].value, 0.0, 100.0);
  }
  return (last = std::move(fresh)).compute;
}

void Sampler::ReadInstances(int index, const std::vector<MigCard::Instance>& instances,
                            const std::vector<CardProcess>& processes, CardReading& card) {
  constexpr std::chrono::hours kForgotten(1);
  std::erase_if(counters_, [&](const auto& entry) { return Uptime() > entry.second.taken + kForgotten; });
  for (const MigCard::Instance& instance : instances) {
    const MigProfile* profile = machine_.mig(index).geometry().Find(instance.about.profile);
    InstanceReading reading{instance.about.profile, std::to_string(instance.id),
                            ComputeOf(machine_.device(index), instance), 0,
                            profile != nullptr ? static_cast<double>(profile->memory.value) : NAN};
    for (const CardProcess& process : processes)
      reading.memory += process.instance == instance.id ? static_cast<double>(process.used.value) : 0;
    card.instances.push_back(std::move(reading));
  }
}

CardReading Sampler::Read(int index, const std::vector<MigCard::Instance>& instances,
                          const std::vector<CardUser>& users, Duration period) {
  const Card& about = machine_.node().cards[index];
  CardReading card{about.uuid, index, about.product, about.bus_id, fmt::format("nvidia{}", about.minor)};
  card.memory_total = static_cast<double>(about.memory.value);
  const auto processes = machine_.ProcessesOn(index);
  if (!processes) return card;
  const nvml::Device device = machine_.device(index);
  ReadGauges(device, card);
  // With unified memory, the driver knows only what each process uses.
  if (std::isnan(card.memory) && instances.empty() && machine_.lists_processes()) {
    card.memory = 0;
    for (const CardProcess& process : *processes) card.memory += static_cast<double>(process.used.value);
  }
  ReadInstances(index, instances, *processes, card);
  UseByPod uses;
  std::map<unsigned, std::set<std::string>> on_instance;
  for (const CardUser& user : users) uses[user.pod];
  for (const CardProcess& process : users.empty() ? std::vector<CardProcess>{} : *processes) {
    std::string pod = holder_of_(process.pid);
    if (!uses.contains(pod)) pod.clear();
    uses[pod].memory += static_cast<double>(process.used.value);
    uses[pod].has_process = true;
    on_instance[process.instance].insert(pod);
  }
  const bool by_process = !users.empty() && instances.empty() && AddCompute(device, period, uses);
  const ProcessUse untraced = uses[""];
  const auto present = std::ranges::count_if(uses, [](const auto& entry) { return entry.second.has_process; });
  const bool is_explained =
      by_process && untraced.compute == 0 &&
      (card.compute == 0 || std::ranges::any_of(uses, [](const auto& entry) { return entry.second.compute > 0; }));
  for (const auto& [pod, held] : users) {
    const ProcessUse& own = uses[pod];
    // A process that cannot be traced to a pod may belong to any pod.
    const bool may_have_process = own.has_process || untraced.has_process;
    PodReading& reading =
        card.pods.emplace_back(PodReading{pod, NAN, own.has_process || !untraced.has_process ? own.memory : NAN});
    if (!held.front().portion.profile.empty()) {
      AddInstances(reading, held, instances, card, on_instance, may_have_process || !machine_.lists_processes());
    } else if (held.front().share.value == 0 && !held.front().portion.is_part()) {
      reading.compute = std::max(card.compute, std::min(own.compute + untraced.compute, 100.0));
      reading.memory = card.memory;
    } else {
      reading.compute = own.compute > 0 || is_explained
                            ? std::min(own.compute, 100.0)
                            : ShareOf(card.compute, may_have_process, present > (own.has_process ? 1 : 0));
      if (present == 0 && card.compute != 0) reading.compute = NAN;
    }
  }
  return card;
}

}  // namespace berth::devices
