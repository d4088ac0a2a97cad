#include "devices/nvidia/machine.h"

#include <sched.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/event_loop.h"
#include "base/process.h"
#include "devices/nvidia/links.h"
#include "manifest/core/metadata.h"
#include "manifest/core/nodes.h"
#include "model/gpu_model.h"

namespace berth::devices {
namespace {

using nvml::kSuccess;
using Masks = std::array<nvml::Mask, 64>;

std::vector<int> MembersOf(const Masks& masks) {
  constexpr int kBits = 8 * sizeof(nvml::Mask);
  std::vector<int> members;
  for (int bit = 0; bit < kBits * std::ssize(masks); ++bit) {
    if (((masks[bit / kBits] >> (bit % kBits)) & 1) != 0) members.push_back(bit);
  }
  return members;
}

Bytes MemoryOfHost() {
  struct sysinfo memory{};
  sysinfo(&memory);
  return {Saturate(Total{memory.totalram} * memory.mem_unit)};
}

Node DescribeHost() {
  utsname system{};
  uname(&system);
  const std::string host = Lower(system.nodename);
  const std::string processor = system.machine;
  cpu_set_t allowed;
  const std::int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : get_nprocs();
  struct statvfs disk{};
  statvfs("/", &disk);
  return {.name = manifest::CheckName(host) ? host : "localhost",
          .labels = {{"kubernetes.io/arch", processor == "x86_64"    ? "amd64"
                                            : processor == "aarch64" ? "arm64"
                                                                     : processor}},
          .allocatable = {{kCpu, cpus * kMilli},
                          {kMemory, MemoryOfHost().value},
                          {"ephemeral-storage", Saturate(Total{disk.f_blocks} * disk.f_frsize)},
                          {kPods, manifest::kPodsPerNode * kMilli}}};
}

const GpuModel* FindModelOf(std::uint32_t pci_id) {
  for (const std::string& name : GpuModelNames()) {
    if (pci_id != 0 && FindGpuModel(name)->pci_id == pci_id) return FindGpuModel(name);
  }
  return nullptr;
}

Result<Bytes> MemoryOf(const nvml::Functions& api, nvml::Device device, std::uint32_t pci_id) {
  nvml::Memory memory{};
  const nvml::Code code = api.memory(device, &memory);
  // A card with unified memory, as in a DGX Spark, has none of its own.
  if (code == nvml::kNotSupported || (code == kSuccess && memory.total == 0)) return MemoryOfHost();
  if (code == kSuccess) return Bytes{Saturate(memory.total)};
  if (code != nvml::kNoPermission) return Fail("{}", api.Describe(code));
  // In MIG mode only root may query the memory, so use the model's known size.
  const GpuModel* model = FindModelOf(pci_id);
  if (model == nullptr) return Fail("its memory cannot be read in MIG mode; run berth as root");
  return Mebibytes(model->memory_mib);
}

Result<Card> DescribeCard(const nvml::Functions& api, nvml::Device device) {
  std::array<char, nvml::kTextSize> uuid{};
  std::array<char, nvml::kTextSize> name{};
  for (const nvml::Code code :
       {api.uuid(device, uuid.data(), uuid.size()), api.name(device, name.data(), name.size())}) {
    if (code != kSuccess) return Fail("{}", api.Describe(code));
  }
  Card card{.uuid = uuid.data(), .product = name.data()};
  if (unsigned minor = 0; api.minor_number(device, &minor) == kSuccess) card.minor = static_cast<int>(minor);
  if (nvml::PciInfo pci{}; api.pci(device, &pci) == kSuccess) {
    card.bus_id = pci.bus_id.data();
    card.pci_id = pci.device_id;
  }
  card.memory = BERTH_TRY(MemoryOf(api, device, card.pci_id));
  if (Masks cpus{}; api.cpu_affinity(device, cpus.size(), cpus.data()) == kSuccess)
    card.cpus = FormatNumberList(MembersOf(cpus));
  if (Masks nodes{}; api.memory_affinity(device, nodes.size(), nodes.data(), nvml::kAffinityScopeNode) == kSuccess) {
    if (const std::vector<int> members = MembersOf(nodes); members.size() == 1) card.numa_node = members.front();
  }
  return card;
}

Labels DriverLabels(const nvml::Functions& api) {
  Labels labels;
  const auto add = [&](const char* key, const std::string& value) {
    labels[fmt::format("nvidia.com/{}", key)] = value;
  };
  if (std::array<char, nvml::kTextSize> text{}; api.driver_version(text.data(), text.size()) == kSuccess) {
    Strings parts = Split(text.data(), '.');
    parts.resize(3);
    add("cuda.driver-version.full", text.data());
    for (const char* key : {"cuda.driver-version.major", "cuda.driver.major"}) add(key, parts[0]);
    for (const char* key : {"cuda.driver-version.minor", "cuda.driver.minor"}) add(key, parts[1]);
    for (const char* key : {"cuda.driver-version.revision", "cuda.driver.rev"}) add(key, parts[2]);
  }
  if (int version = 0; api.cuda_version(&version) == kSuccess) {
    add("cuda.runtime-version.full", fmt::format("{}.{}", version / 1000, version % 1000 / 10));
    for (const char* key : {"cuda.runtime-version.major", "cuda.runtime.major"})
      add(key, std::to_string(version / 1000));
    for (const char* key : {"cuda.runtime-version.minor", "cuda.runtime.minor"})
      add(key, std::to_string(version % 1000 / 10));
  }
  const std::string machine = Join(Words(ReadFile("/sys/class/dmi/id/product_name").value_or("")), "-");
  add("gpu.machine", !machine.empty() && manifest::CheckLabel("machine", machine) ? machine : "unknown");
  return labels;
}

// Older drivers list a card's profiles only while MIG mode is on.
MigGeometry KnownGeometry(const Card& card) {
  for (const std::string& name : GpuModelNames()) {
    const GpuModel& model = *FindGpuModel(name);
    if (model.pci_id == card.pci_id || Mebibytes(model.memory_mib) == card.memory) return UsualGeometry(model);
  }
  return {};
}

}  // namespace

Machine::Machine(const DriverFiles& files) : fabric_probe_(files.cuda_library()) {
  auto api = nvml::Load(files.library());
  if (!api) {
    node_ = DescribeHost();
    why_no_cards_ = api.error().message;
    return;
  }
  api_ = *api;
  Open();
}

void Machine::Open() {
  const std::vector<Card> known = std::exchange(node_, DescribeHost()).cards;
  const Status found = FindCards();
  why_no_cards_ = found ? "" : found.error().message;
  KeepLost(known);
  node_.gpu_topology = FindGpuTopology(api_, devices_, node_.cards);
  opened_at_ = Uptime();
  has_lost_one_ = std::ranges::count(devices_, nullptr) > 0;
  if (!found || api_.create_events(&events_) != kSuccess) return;
  for (const nvml::Device device : devices_) {
    if (device != nullptr) api_.register_events(device, nvml::kCriticalXid, events_);
  }
}

void Machine::KeepLost(const std::vector<Card>& known) {
  for (size_t index = 0; index < known.size(); ++index) {
    Card card = known[index];
    if (std::ranges::count(node_.cards, card.uuid, &Card::uuid) > 0 || (card.product == "unknown" && is_open()))
      continue;
    if (index < devices_.size() && devices_[index] == nullptr && node_.cards[index].product == "unknown") {
      card.fault = node_.cards[index].fault;
      node_.cards[index] = std::move(card);
    } else if (node_.cards.size() < kMaxCards) {
      card.fault = "the driver no longer finds it";
      node_.cards.push_back(std::move(card));
      devices_.push_back(nullptr);
      migs_.emplace_back(api_, nullptr, Card{});
    }
  }
}

void Machine::Close() {
  ReadEvents();
  if (events_ != nullptr) api_.free_events(std::exchange(events_, nullptr));
  if (std::exchange(initialized_, false)) api_.shutdown();
  devices_.clear();
  migs_.clear();
}

Status Machine::FindCards() {
  if (const nvml::Code code = api_.init(); code != kSuccess)
    return Fail("NVIDIA's driver does not answer: {}", api_.Describe(code));
  initialized_ = true;
  unsigned count = 0;
  if (const nvml::Code code = api_.count(&count); code != kSuccess)
    return Fail("cannot count the GPUs: {}", api_.Describe(code));
  if (count == 0) return Fail("NVIDIA's driver finds no GPU");
  for (unsigned index = 0; index < std::min<unsigned>(count, kMaxCards); ++index) {
    nvml::Device device = nullptr;
    const nvml::Code code = api_.handle(index, &device);
    const auto found = code == kSuccess ? DescribeCard(api_, device) : Fail("{}", api_.Describe(code));
    devices_.push_back(found ? device : nullptr);
    Card& card = node_.cards.emplace_back(
        found ? *found
              : Card{.uuid = fmt::format("unknown-{}", index), .product = "unknown", .fault = found.error().message});
    unsigned mig = 0;
    unsigned pending = 0;
    Generation generation{.mig_capable = found && api_.mig_mode(device, &mig, &pending) == kSuccess};
    card.geometry = migs_.emplace_back(api_, generation.mig_capable ? device : nullptr, card).geometry();
    if (generation.mig_capable && card.geometry.empty()) card.geometry = KnownGeometry(card);
    if (found && api_.capability(device, &generation.compute_major, &generation.compute_minor) == kSuccess)
      node_.labels.merge(GenerationLabels(generation));
  }
  node_.labels.merge(DriverLabels(api_));
  return {};
}

void Machine::Release(std::string why) {
  Close();
  devices_.assign(node_.cards.size(), nullptr);
  migs_.assign(node_.cards.size(), MigCard(api_, nullptr, Card{}));
  why_no_cards_ = std::move(why);
  released_ = true;
}

void Machine::Reopen() {
  released_ = false;
  Close();
  Open();
}

void Machine::FindReturned() {
  if (released_) return;
  bool is_due = has_lost_one_ && Uptime() >= opened_at_ + (is_open() ? Seconds(60) : Seconds(1));
  for (unsigned index = 0; index < devices_.size() && is_open() && !is_due; ++index) {
    nvml::Device device = nullptr;
    is_due = devices_[index] == nullptr && api_.handle(index, &device) == kSuccess && DescribeCard(api_, device);
  }
  if (is_due) Reopen();
}

Result<std::vector<CardProcess>> Machine::ProcessesOn(int card) {
  if (devices_[card] == nullptr) return Fail("{}", node_.cards[card].fault);
  std::vector<CardProcess> processes;
  nvml::Code code = listing_code_ = ListProcesses(api_, devices_[card], ProcessKind::kCompute, processes);
  // Listing processes can succeed on a lost card, and can fail with kUnknown on a healthy one, so query the memory too.
  // Since a lost card's jobs are evicted, kUnknown counts only if that query returns it twice.
  nvml::Memory memory{};
  if (code == nvml::kUnknown || !nvml::MeansLost(code)) code = api_.memory(devices_[card], &memory);
  if (code == nvml::kUnknown) code = api_.memory(devices_[card], &memory);
  if (!nvml::MeansLost(code)) return processes;
  has_lost_one_ = true;
  return Fail("{}", api_.Describe(code));
}

CardHealth Machine::HealthOf(int card) {
  CardHealth health = ReadHealth(api_, devices_[card], migs_[card].is_on(), fabric_probe_);
  if (listing_code_ == nvml::kUnknown && health.withheld.empty() && HasDeviceFiles(node_))
    health.withheld = "its processes cannot be listed: " + api_.Describe(listing_code_);
  if (health.awaits_fabric) {
    awaiting_fabric_.insert(card);
  } else if (awaiting_fabric_.erase(card) > 0) {
    node_.gpu_topology = FindGpuTopology(api_, devices_, node_.cards);
  }
  return health;
}

void Machine::ReadEvents() {
  constexpr int kMaxAtOnce = 1000;
  for (int i = 0; i < kMaxAtOnce && events_ != nullptr; ++i) {
    nvml::EventData event{};
    const nvml::Code code = api_.wait_for_event(events_, &event, 0);
    // The error does not say which card is lost. ProcessesOn() finds it, and the next event set leaves it out.
    has_lost_one_ |= nvml::MeansLost(code);
    if (code != kSuccess) return;
    const auto device = std::ranges::find(devices_, event.device);
    if (event.type == nvml::kCriticalXid && device != devices_.end())
      xids_.push_back({static_cast<int>(device - devices_.begin()), Saturate(event.xid), event.gpu_instance});
  }
}

std::vector<XidEvent> Machine::TakeXids() {
  ReadEvents();
  return std::exchange(xids_, {});
}

Status Machine::SetExclusive(int card, bool exclusive) const {
  const nvml::Code code =
      api_.set_compute_mode(devices_[card], exclusive ? nvml::kComputeExclusive : nvml::kComputeDefault);
  return code == kSuccess ? Status() : Fail("cannot set the compute mode: {}", api_.Describe(code));
}

Status SetMigMode(const nvml::Functions& api, int card, bool on) {
  if (const nvml::Code code = api.init(); code != kSuccess) return Fail("{}", api.Describe(code));
  nvml::Device device = nullptr;
  const nvml::Code code = api.handle(card, &device);
  Status set = code == kSuccess ? MigCard::SetMode(api, device, on) : Fail("{}", api.Describe(code));
  api.shutdown();
  return set;
}

bool HasDeviceFiles(const Node& node) {
  return std::ranges::any_of(node.cards, [](const Card& card) { return card.minor >= 0; });
}

}  // namespace berth::devices
