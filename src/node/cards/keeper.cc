#include "node/cards/keeper.h"

#include <algorithm>

#include "base/event_loop.h"
#include "base/log.h"
#include "manifest/nodes.h"
#include "model/advertising.h"
#include "model/gpu_labels.h"
#include "node/cards/adapters.h"

namespace berth {
namespace {

Slices SlicesOf(const Card& card, const std::string& name, int start) {
  const MigProfile* profile = card.geometry.Find(name);
  return profile != nullptr ? profile->At(start) : 0;
}

}  // namespace

Keeper::Keeper(KeeperOptions options)
    : options_(std::move(options)),
      files_(options_.host_root, options_.driver_root),
      machine_(files_),
      mps_(files_, options_.mps_root),
      watch_(options_.overuse_grace),
      node_(machine_.node()) {}

void Keeper::Remember(const Value& gpu_node) {
  Findings findings;
  std::vector<Node> earlier = ReadNodes(Field(gpu_node, findings));
  if (findings.has_error() || earlier.front().cards.empty()) return;
  node_ = std::move(earlier.front());
  has_setup_ = true;
  xid_faults_.Read(gpu_node["status"]["xidFaults"]);
  for (const Card& card : node_.cards) {
    const Value& reset = gpu_node["status"]["resets"][card.uuid];
    upkeep_[card.uuid].reset = {.done = reset["request"].text(), .error = reset["error"].text()};
  }
}

Value Keeper::Describe() const {
  Value object = WriteGpuNode(node_);
  Value& status = object.At("status");
  status.At("xidFaults") = xid_faults_.Write();
  for (const auto& [uuid, upkeep] : upkeep_) {
    const Reset& reset = upkeep.reset;
    if (reset.is_due() || !reset.done.empty())
      status.At("resets").At(uuid) =
          Value::Map({{"request", reset.done}, {"error", reset.error}, {"waitsFor", reset.waits_for}});
  }
  return object;
}

std::vector<HeldCard> Keeper::HeldOn(const Card& card, const std::vector<Tenant>& tenants) {
  std::vector<HeldCard> held;
  for (const Tenant& tenant : tenants)
    std::ranges::copy_if(tenant.cards, std::back_inserter(held),
                         [&](const HeldCard& each) { return each.uuid == card.uuid; });
  return held;
}

const Keeper::Upkeep& Keeper::UpkeepOf(const Card& card) const {
  static const Upkeep kNone;
  return upkeep_.contains(card.uuid) ? upkeep_.at(card.uuid) : kNone;
}

bool Keeper::IsInStep() const {
  const auto is_same = [](const Card& ours, const Card& found) {
    return ours.uuid == found.uuid || found.product == "unknown";
  };
  return machine_.is_open() && std::ranges::equal(node_.cards, machine_.node().cards, is_same);
}

bool Keeper::UsesDriverElsewhere() const {
  return exclusive_.result.valid() || machine_.is_probing_fabric() ||
         std::ranges::any_of(upkeep_, [](const auto& entry) { return entry.second.instances.is_busy(); });
}

bool Keeper::knows_instances() const {
  return std::ranges::none_of(upkeep_, [](const auto& entry) {
    return entry.second.instances.is_busy() && !entry.second.instances.is_known();
  });
}

bool Keeper::is_working() const {
  return awaits_turn_ || exclusive_.result.valid() || !knows_instances() ||
         std::ranges::any_of(upkeep_, [](const auto& entry) { return entry.second.instances.is_changing(); });
}

std::vector<CardReading> Keeper::Sample(const std::vector<Tenant>& tenants, Duration period) {
  std::vector<CardReading> readings;
  for (int index = 0; IsInStep() && index < std::ssize(node_.cards); ++index) {
    std::vector<CardUser> users;
    for (const Tenant& tenant : tenants) {
      if (auto held = HeldOn(node_.cards[index], {tenant}); !held.empty())
        users.push_back({tenant.id, std::move(held)});
    }
    readings.push_back(sampler_.Read(index, UpkeepOf(node_.cards[index]).instances.list(), users, period));
  }
  return readings;
}

void Keeper::ListInstances() {
  const Duration until = Uptime() + kPatience;
  std::vector<MigInstances*> awaited;
  for (int index = 0; machine_.is_open() && index < std::ssize(machine_.node().cards); ++index) {
    MigInstances& instances = upkeep_[machine_.node().cards[index].uuid].instances;
    if (instances.is_busy() || machine_.device(index) == nullptr) continue;
    instances.Refresh(machine_.mig(index));
    if (instances.is_quick()) awaited.push_back(&instances);
  }
  for (MigInstances* instances : awaited) static_cast<void>(instances->Collect(until));  // Only a change can fail.
}

void Keeper::NoteXids() {
  for (const auto& [index, xid, id] : machine_.TakeXids()) {
    if (index >= std::ssize(machine_.node().cards)) continue;
    const Card& card = machine_.node().cards[index];
    const std::vector<MigCard::Instance>& instances = UpkeepOf(card).instances.list();
    const auto instance = std::ranges::find(instances, id, &MigCard::Instance::id);
    const Slices slices =
        instance == instances.end() ? 0 : SlicesOf(card, instance->about.profile, instance->about.start);
    xid_faults_.Note(index, card, xid, slices != 0 ? slices : kAllSlices);
    if (xid == kRemapXid && !instances.empty()) xid_faults_.NoteRemap(card);
  }
}

void Keeper::SortProcesses(int index, Card& card, const std::vector<CardProcess>& processes,
                           const std::vector<Tenant>& tenants, std::vector<OveruseWatch::Reading>& readings) const {
  std::map<std::string, OveruseWatch::Reading> use;
  std::optional<std::vector<CardProcess>> graphics;
  std::set<std::string> desktop;
  for (const CardProcess& process : processes) {
    const auto tenant = std::ranges::find(tenants, options_.tenant_of(process.pid), &Tenant::id);
    if (const auto held = tenant == tenants.end() ? std::vector<HeldCard>{} : HeldOn(card, {*tenant}); !held.empty()) {
      if (held.front().is_on_trust())
        use.try_emplace(tenant->id, OveruseWatch::Reading{tenant->id, index, {}, held.front().share})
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
  // A desktop's use varies all the time, and the shares of one card must still add up.
  const auto before = std::ranges::find(node_.cards, card.uuid, &Card::uuid);
  if (before != node_.cards.end() && !HeldOn(card, tenants).empty()) card.desktop_memory = before->desktop_memory;
  card.desktop_memory.value = std::min(card.desktop_memory.value, card.memory.value / 2);
  card.memory.value -= card.desktop_memory.value;
  for (auto& [tenant, reading] : use) readings.push_back(std::move(reading));
}

void Keeper::Inspect(int index, Card& card, const std::vector<Tenant>& tenants,
                     std::vector<OveruseWatch::Reading>& readings) {
  if (const auto processes = machine_.ProcessesOn(index)) {
    CardHealth health = machine_.HealthOf(index);
    card.fault = std::move(health.fault);
    card.withheld = std::move(health.withheld);
    card.mig = machine_.mig(index).is_on() ? MigMode::kFixed : MigMode::kOff;
    card.layout = UpkeepOf(card).instances.layout();
    SortProcesses(index, card, *processes, tenants, readings);
    xid_faults_.Mark(card);
  } else {
    // It stays what it was, so that its jobs are known to be on it.
    if (index < std::ssize(node_.cards) && (node_.cards[index].uuid == card.uuid || card.product == "unknown"))
      card = node_.cards[index];
    card.fault.clear();
    card.withheld.clear();
    card.outside.clear();
    xid_faults_.Mark(card);
    if (machine_.is_open()) card.fault = processes.error().message;
  }
  Upkeep& upkeep = upkeep_[card.uuid];
  upkeep.unsound = card.withheld;
  const auto reset = labels_.find(CardResetLabel(card.uuid));
  upkeep.reset.wanted = reset == labels_.end() ? "" : reset->second;
  checks_.Observe(card.uuid, !card.fault.empty() || !card.withheld.empty(), !HeldOn(card, tenants).empty());
  card.withheld = WhyWithheld(index, card);
}

std::string Keeper::WhyWithheld(int index, const Card& card) const {
  const Upkeep& upkeep = UpkeepOf(card);
  if (!machine_.is_open()) return machine_.why_no_cards();
  if (upkeep.reset.is_due()) return "it is reset once it is idle";
  if (!upkeep.unsound.empty()) return upkeep.unsound;
  if (IsInStep() && !machine_.mig(index).may_list())
    return "MIG mode is on, and its instances cannot be listed; run berth as root";
  if (!upkeep.trouble.message.empty()) return upkeep.trouble.message;
  if (upkeep.instances.is_changing() && !labels_.contains(kDynamicMigLabel))
    return "its MIG instances are being changed";
  if (upkeep.instances.is_busy() && !upkeep.instances.is_changing() && !upkeep.instances.is_known())
    return "its MIG instances are being listed";
  return card.fault.empty() ? checks_.WhyWithheld(card.uuid) : "";
}

const Node& Keeper::Look(const GpuConfig& config, const Labels& labels, const std::vector<Tenant>& tenants) {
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
    Inspect(index, node.cards[index], tenants, readings);
    for (const HeldCard& held : HeldOn(node.cards[index], tenants))
      busy[index] |= SlicesOf(node.cards[index], held.portion.profile, held.portion.start);
  }
  node.wiring = machine_.node().wiring;
  if (Uptime() >= adapters_seen_until_ || (!adapters_.empty() && adapters_.front().links.size() != node.cards.size())) {
    adapters_ = node.cards.empty() ? std::vector<Adapter>{} : FindAdapters(files_, node.cards);
    adapters_seen_until_ = Uptime() + Seconds(5);
  }
  SetAdapters(node, adapters_);
  overuses_ = watch_.Judge(readings, Uptime());
  if (Uptime() < mps_trouble_.retry_at) node.no_mps = mps_trouble_.message;

  const std::array kWishes{kMigConfigLabel, kPluginConfigLabel, kDynamicMigLabel};
  for (const char* key : kWishes) {
    if (labels.contains(key)) node.labels[key] = labels.at(key);
  }
  ConfigureOrKeep(node, config, has_setup_ ? &node_ : nullptr, busy);
  for (const char* key : kWishes) node.labels.erase(key);
  if (!node.refusal.empty() && node.refusal != node_.refusal)
    LogWarning("the GPU config is refused, and the old one stays: " + node.refusal);
  ApplyCardStates(labels, node);
  Advertise(node);
  has_setup_ = true;
  return node_ = std::move(node);
}

}  // namespace berth
