#include "devices/device_manager.h"

#include <algorithm>

#include "base/event_loop.h"
#include "base/log.h"
#include "devices/adapters.h"
#include "manifest/core/nodes.h"
#include "model/feature_discovery.h"
#include "model/gpu_labels.h"

namespace berth::devices {
namespace {

Slices SlicesOf(const Card& card, const std::string& name, int start) {
  const MigProfile* profile = card.geometry.Find(name);
  return profile != nullptr ? profile->At(start) : 0;
}

}  // namespace

DeviceManager::DeviceManager(DeviceManagerOptions options)
    : options_(std::move(options)),
      files_(options_.host_root, options_.driver_root),
      machine_(files_),
      mps_(files_, options_.mps_root),
      watch_(options_.overuse_grace),
      node_(machine_.node()) {}

void DeviceManager::Remember(const Value& gpu_node) {
  Findings findings;
  std::vector<Node> earlier = manifest::ReadNodes(Field(gpu_node, findings));
  if (findings.has_error() || earlier.front().cards.empty()) return;
  node_ = std::move(earlier.front());
  has_setup_ = true;
  xid_faults_.Read(gpu_node["status"]["xidFaults"]);
  for (const Card& card : node_.cards) {
    const Value& reset = gpu_node["status"]["resets"][card.uuid];
    records_[card.uuid].reset = {.done = reset["request"].text(), .error = reset["error"].text()};
  }
}

Value DeviceManager::Describe() const {
  Value object = manifest::WriteGpuNode(node_);
  Value& status = object.At("status");
  status.At("xidFaults") = xid_faults_.Write();
  for (const auto& [uuid, record] : records_) {
    const Reset& reset = record.reset;
    if (reset.is_due() || !reset.done.empty())
      status.At("resets").At(uuid) =
          Value::Map({{"request", reset.done}, {"error", reset.error}, {"waitsFor", reset.waits_for}});
  }
  return object;
}

std::vector<HeldCard> DeviceManager::HeldOn(const Card& card, const std::vector<GpuHolder>& gpu_holders) {
  std::vector<HeldCard> held;
  for (const GpuHolder& holder : gpu_holders)
    std::ranges::copy_if(holder.cards, std::back_inserter(held),
                         [&](const HeldCard& each) { return each.uuid == card.uuid; });
  return held;
}

const DeviceManager::CardRecord& DeviceManager::RecordOf(const Card& card) const {
  static const CardRecord kNone;
  return records_.contains(card.uuid) ? records_.at(card.uuid) : kNone;
}

bool DeviceManager::IsCardListCurrent() const {
  const auto is_same = [](const Card& ours, const Card& found) {
    return ours.uuid == found.uuid || found.product == "unknown";
  };
  return machine_.is_open() && std::ranges::equal(node_.cards, machine_.node().cards, is_same);
}

bool DeviceManager::UsesDriverElsewhere() const {
  return exclusive_.result.valid() || machine_.is_probing_fabric() ||
         std::ranges::any_of(records_, [](const auto& entry) { return entry.second.instances.is_busy(); });
}

bool DeviceManager::knows_instances() const {
  return std::ranges::none_of(records_, [](const auto& entry) {
    return entry.second.instances.is_busy() && !entry.second.instances.is_known();
  });
}

bool DeviceManager::is_working() const {
  return awaits_turn_ || exclusive_.result.valid() || !knows_instances() ||
         std::ranges::any_of(records_, [](const auto& entry) { return entry.second.instances.is_changing(); });
}

std::vector<CardReading> DeviceManager::Sample(const std::vector<GpuHolder>& gpu_holders, Duration period) {
  std::vector<CardReading> readings;
  for (int index = 0; IsCardListCurrent() && index < std::ssize(node_.cards); ++index) {
    std::vector<CardUser> users;
    for (const GpuHolder& holder : gpu_holders) {
      if (auto held = HeldOn(node_.cards[index], {holder}); !held.empty())
        users.push_back({holder.id, std::move(held)});
    }
    readings.push_back(sampler_.Read(index, RecordOf(node_.cards[index]).instances.list(), users, period));
  }
  return readings;
}

void DeviceManager::ListInstances() {
  const Duration until = Uptime() + kPatience;
  std::vector<MigInstances*> awaited;
  for (int index = 0; machine_.is_open() && index < std::ssize(machine_.node().cards); ++index) {
    MigInstances& instances = records_[machine_.node().cards[index].uuid].instances;
    if (instances.is_busy() || machine_.device(index) == nullptr) continue;
    instances.Refresh(machine_.mig(index));
    if (instances.is_quick()) awaited.push_back(&instances);
  }
  for (MigInstances* instances : awaited) static_cast<void>(instances->Collect(until));  // Only a change can fail.
}

void DeviceManager::NoteXids() {
  for (const auto& [index, xid, id] : machine_.TakeXids()) {
    if (index >= std::ssize(machine_.node().cards)) continue;
    const Card& card = machine_.node().cards[index];
    const std::vector<MigCard::Instance>& instances = RecordOf(card).instances.list();
    const auto instance = std::ranges::find(instances, id, &MigCard::Instance::id);
    const Slices slices =
        instance == instances.end() ? 0 : SlicesOf(card, instance->about.profile, instance->about.start);
    xid_faults_.Note(index, card, xid, slices != 0 ? slices : kAllSlices);
    if (xid == kRemapXid && !instances.empty()) xid_faults_.NoteRemap(card);
  }
}

void DeviceManager::SortProcesses(int index, Card& card, const std::vector<CardProcess>& processes,
                                  const std::vector<GpuHolder>& gpu_holders,
                                  std::vector<OveruseWatch::Reading>& readings) const {
  std::map<std::string, OveruseWatch::Reading> use;
  std::optional<std::vector<CardProcess>> graphics;
  std::set<std::string> desktop;
  for (const CardProcess& process : processes) {
    const auto holder = std::ranges::find(gpu_holders, options_.holder_of(process.pid), &GpuHolder::id);
    if (const auto held = holder == gpu_holders.end() ? std::vector<HeldCard>{} : HeldOn(card, {*holder});
        !held.empty()) {
      if (held.front().is_on_trust())
        use.try_emplace(holder->id, OveruseWatch::Reading{holder->id, index, {}, held.front().share})
            .first->second.used.value += process.used.value;
      continue;
    }
    OutsideProcess outside = DescribeProcess(process.pid);
    if (checks_.IsRunning(card.uuid) || (outside.command.starts_with("nvidia-cuda-mps") && mps_.ReplicasOf(card)))
      continue;
    if (!graphics) ListProcesses(machine_.api(), machine_.device(index), ProcessKind::kGraphics, graphics.emplace());
    if (IsOfDesktop(process, outside.command, *graphics)) {
      desktop.insert(outside.command);
      card.desktop_memory.value += process.used.value;
    } else {
      card.outside.push_back(std::move(outside));
    }
  }
  card.desktop = Join({desktop.begin(), desktop.end()}, ", ");
  // A desktop's memory use varies, so it is frozen while the card is held: the card's shares must still add up.
  const auto before = std::ranges::find(node_.cards, card.uuid, &Card::uuid);
  if (before != node_.cards.end() && !HeldOn(card, gpu_holders).empty()) card.desktop_memory = before->desktop_memory;
  card.desktop_memory.value = std::min(card.desktop_memory.value, card.memory.value / 2);
  card.memory.value -= card.desktop_memory.value;
  for (auto& [holder, reading] : use) readings.push_back(std::move(reading));
}

void DeviceManager::Inspect(int index, Card& card, const std::vector<GpuHolder>& gpu_holders,
                            std::vector<OveruseWatch::Reading>& readings) {
  if (const auto processes = machine_.ProcessesOn(index)) {
    CardHealth health = machine_.HealthOf(index);
    card.fault = std::move(health.fault);
    card.withheld = std::move(health.withheld);
    card.mig = machine_.mig(index).is_on() ? MigMode::kFixed : MigMode::kOff;
    card.layout = RecordOf(card).instances.layout();
    SortProcesses(index, card, *processes, gpu_holders, readings);
    xid_faults_.Mark(card);
  } else {
    // A card that does not answer keeps its last known state, so that its jobs can still be matched to it.
    if (index < std::ssize(node_.cards) && (node_.cards[index].uuid == card.uuid || card.product == "unknown"))
      card = node_.cards[index];
    card.fault.clear();
    card.withheld.clear();
    card.outside.clear();
    xid_faults_.Mark(card);
    if (machine_.is_open()) card.fault = processes.error().message;
  }
  CardRecord& record = records_[card.uuid];
  record.unsound = card.withheld;
  const auto reset = labels_.find(CardResetLabel(card.uuid));
  record.reset.wanted = reset == labels_.end() ? "" : reset->second;
  checks_.Observe(card.uuid, !card.fault.empty() || !card.withheld.empty(), !HeldOn(card, gpu_holders).empty());
  card.withheld = WhyWithheld(index, card);
}

std::string DeviceManager::WhyWithheld(int index, const Card& card) const {
  const CardRecord& record = RecordOf(card);
  if (!machine_.is_open()) return machine_.why_no_cards();
  if (record.reset.is_due()) return "it is reset once it is idle";
  if (!record.unsound.empty()) return record.unsound;
  if (IsCardListCurrent() && !machine_.mig(index).may_list())
    return "MIG mode is on, and its instances cannot be listed; run berth as root";
  if (!record.failure.message.empty()) return record.failure.message;
  if (record.instances.is_changing() && !labels_.contains(kDynamicMigLabel))
    return "its MIG instances are being changed";
  if (record.instances.is_busy() && !record.instances.is_changing() && !record.instances.is_known())
    return "its MIG instances are being listed";
  return card.fault.empty() ? checks_.WhyWithheld(card.uuid) : "";
}

const Node& DeviceManager::Look(const GpuConfig& config, const Labels& labels,
                                const std::vector<GpuHolder>& gpu_holders) {
  labels_ = labels;
  if (std::exchange(stands_aside_, false)) machine_.Reopen();
  Collect({});
  has_looked_ = !exclusive_.result.valid();
  if (!UsesDriverElsewhere()) machine_.FindReturned();
  if (xid_faults_.Follow(config, labels)) {
    checks_.RetryFailed();
    for (const Card& card : node_.cards) {
      if (card.failed_slices != 0) checks_.Require(card.uuid);
    }
  }
  ListInstances();
  NoteXids();
  Node node = machine_.node();
  std::vector<Slices> busy(node.cards.size());
  std::vector<OveruseWatch::Reading> readings;
  for (int index = 0; index < std::ssize(node.cards); ++index) {
    Inspect(index, node.cards[index], gpu_holders, readings);
    for (const HeldCard& held : HeldOn(node.cards[index], gpu_holders))
      busy[index] |= SlicesOf(node.cards[index], held.portion.profile, held.portion.start);
  }
  node.gpu_topology = machine_.node().gpu_topology;
  if (Uptime() >= adapters_seen_until_ || (!adapters_.empty() && adapters_.front().links.size() != node.cards.size())) {
    adapters_ = node.cards.empty() ? std::vector<Adapter>{} : FindAdapters(files_, node.cards);
    adapters_seen_until_ = Uptime() + Seconds(5);
  }
  SetAdapters(node, adapters_);
  overuses_ = watch_.Judge(readings, Uptime());
  if (Uptime() < mps_failure_.retry_at) node.no_mps = mps_failure_.message;

  const std::array kConfigLabels{kMigConfigLabel, kPluginConfigLabel, kDynamicMigLabel};
  for (const char* key : kConfigLabels) {
    if (labels.contains(key)) node.labels[key] = labels.at(key);
  }
  ConfigureOrKeep(node, config, has_setup_ ? &node_ : nullptr, busy);
  for (const char* key : kConfigLabels) node.labels.erase(key);
  if (!node.refusal.empty() && node.refusal != node_.refusal)
    LogWarning("the GPU config is refused, and the old one stays: " + node.refusal);
  ApplyCardStates(labels, node);
  Advertise(node);
  has_setup_ = true;
  return node_ = std::move(node);
}

}  // namespace berth::devices
