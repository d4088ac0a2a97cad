#include "manifest/nvidia/gpu_node.h"

#include <algorithm>

namespace berth::manifest {
namespace {

int ReadSmall(const Field& number, int least, int most) {
  return static_cast<int>(number.Required().Integer(least, most).value_or(least));
}

MigGeometry ReadGeometry(const Field& list) {
  constexpr size_t kMaxProfiles = 32;
  std::vector<MigProfile> profiles;
  for (const Field& entry : list.Items()) {
    MigProfile& profile = profiles.emplace_back(MigProfile{.name = entry["name"].Required().Text(),
                                                           .compute = ReadSmall(entry["computeSlices"], 1, kMaxSlices),
                                                           .size = ReadSmall(entry["memorySlices"], 1, kMaxSlices),
                                                           .most = ReadSmall(entry["max"], 1, kMaxSlices),
                                                           .memory = {entry["memory"].Amount(kMemory)}});
    for (const Field& start : entry["starts"].Items()) {
      const int slice =
          ReadSmall(start, profile.starts.empty() ? 0 : profile.starts.back() + 1, kMaxSlices - profile.size);
      if (slice <= kMaxSlices - profile.size) profile.starts.push_back(slice);
    }
    for (const Field& figure : entry["figures"].Members())
      profile.figures[std::string(figure.name())] = ReadSmall(figure, 0, kMaxInt32);
    if (profiles.size() < kMaxProfiles) continue;
    entry.Error("a card has too many MIG profiles; remove some");
    break;
  }
  return MigGeometry(std::move(profiles));
}

Card ReadCard(const Field& entry) {
  Card card{.uuid = entry["uuid"].Required().Text(),
            .product = entry["product"].Text(),
            .memory = {entry["memory"].Amount(kMemory)},
            .minor = static_cast<int>(entry["minor"].Integer(-1, kMaxInt32).value_or(-1)),
            .bus_id = entry["busID"].Text(),
            .pci_id = static_cast<std::uint32_t>(entry["pciID"].Integer(0, 0xffffffff).value_or(0)),
            .fault = entry["fault"].Text(),
            .withheld = entry["withheld"].Text(),
            .mig = EnumNamed<MigMode>(kMigModeNames, entry["mig"].Choice("off fixed dynamic")),
            .managed = entry["migManaged"].Flag(),
            .failed_slices = static_cast<Slices>(entry["failedSlices"].Integer(0, kAllSlices).value_or(0)),
            .instance_fault = entry["instanceFault"].Text(),
            .desktop = entry["desktop"].Text(),
            .desktop_memory = {entry["desktopMemory"] ? entry["desktopMemory"].Amount(kMemory) : 0}};
  for (const Field& process : entry["outsideProcesses"].Items())
    card.outside.push_back(
        {process["pid"].Integer(0, kSaturated).value_or(0), process["command"].Text(), process["user"].Text()});
  for (const Field& instance : entry["instances"].Items())
    card.layout.push_back({instance["profile"].Required().Text(), ReadSmall(instance["start"], 0, kMaxSlices - 1),
                           instance["uuid"].Text()});
  return card;
}

Sharing ReadSharing(const Field& field) {
  Sharing sharing{
      .strategy = EnumNamed<MigStrategy>(kMigStrategyNames, field["migStrategy"].Choice("single mixed none")),
      .mps = field["mps"].Flag(),
      .renames = field["renameByDefault"].Flag(),
      .only_one = field["failRequestsGreaterThanOne"].Flag(),
      .packed = field["packed"].Flag()};
  for (const Field& replicas : field["replicas"].Members())
    sharing.replicas[std::string(replicas.name())] = ReadSmall(replicas, 2, kMaxSlotsPerCard);
  if (field)
    sharing.list_strategy = {field["deviceListStrategy"].Texts(), field["passDeviceSpecs"].Flag(),
                             field["switches"].Texts()};
  return sharing;
}

Value WriteCard(const Card& card) {
  Value entry = Value::Map({{"uuid", card.uuid},
                            {"product", card.product},
                            {"memory", FormatQuantity(kMemory, card.memory.value)},
                            {"minor", card.minor},
                            {"busID", card.bus_id}});
  if (card.pci_id != 0) entry.At("pciID") = card.pci_id;
  if (!card.fault.empty()) entry.At("fault") = card.fault;
  if (!card.withheld.empty()) entry.At("withheld") = card.withheld;
  if (card.failed_slices != 0) {
    entry.At("failedSlices") = card.failed_slices;
    entry.At("instanceFault") = card.instance_fault;
  }
  if (!card.desktop.empty() || card.desktop_memory.value > 0) {
    entry.At("desktop") = card.desktop;
    entry.At("desktopMemory") = FormatQuantity(kMemory, card.desktop_memory.value);
  }
  if (!card.outside.empty()) entry.At("outsideProcesses") = WriteOutsideProcesses(card);
  if (card.mig != MigMode::kOff) entry.At("mig") = kMigModeNames[static_cast<size_t>(card.mig)];
  if (card.managed) entry.At("migManaged") = true;
  for (const auto& [profile, start, uuid] : card.layout)
    entry.At("instances").Append(Value::Map({{"profile", profile}, {"start", start}, {"uuid", uuid}}));
  return entry;
}

Value WriteProfile(const MigProfile& profile) {
  Value entry = Value::Map({{"name", profile.name},
                            {"computeSlices", profile.compute},
                            {"memorySlices", profile.size},
                            {"max", profile.most},
                            {"starts", Value::Of(profile.starts)},
                            {"memory", FormatQuantity(kMemory, profile.memory.value)}});
  for (const auto& [name, figure] : profile.figures) entry.At("figures").At(name) = figure;
  return entry;
}

}  // namespace

void ReadCards(const Field& status, Node& node) {
  std::map<std::string, MigGeometry> geometries;
  for (const Field& product : status["migProfiles"].Members())
    geometries[std::string(product.name())] = ReadGeometry(product);
  for (const Field& entry : status["gpus"].Items()) {
    if (node.cards.size() == kMaxCards) {
      entry.Error(fmt::format("the node has over {} GPUs, which is the limit; remove some", kMaxCards));
      break;
    }
    Card card = ReadCard(entry);
    card.geometry = geometries[card.product];
    if (std::ranges::count(node.cards, card.uuid, &Card::uuid) > 0) entry.Error("two GPUs have this uuid; remove one");
    node.cards.push_back(std::move(card));
  }
  node.sharing = ReadSharing(status["sharing"]);
  node.refusal = status["configError"].Text();
  node.no_mps = status["mpsError"].Text();
}

void WriteCards(const Node& node, Value& status) {
  for (const Card& card : node.cards) status.At("gpus").Append(WriteCard(card));
  if (!node.refusal.empty()) status.At("configError") = node.refusal;
  if (!node.no_mps.empty()) status.At("mpsError") = node.no_mps;
}

void WriteCardSetup(const Node& node, Value& status) {
  for (const Card& card : node.cards) {
    if (!status["migProfiles"][card.product].is_null()) continue;
    for (const MigProfile& profile : card.geometry.profiles())
      status.At("migProfiles").At(card.product).Append(WriteProfile(profile));
  }
  const Sharing& sharing = node.sharing;
  Value& written = status.At("sharing") =
      Value::Map({{"migStrategy", kMigStrategyNames[static_cast<size_t>(sharing.strategy)]},
                  {"mps", sharing.mps},
                  {"renameByDefault", sharing.renames},
                  {"failRequestsGreaterThanOne", sharing.only_one},
                  {"packed", sharing.packed},
                  {"deviceListStrategy", Value::Of(sharing.list_strategy.ways)},
                  {"passDeviceSpecs", sharing.list_strategy.device_files},
                  {"switches", Value::Of(sharing.list_strategy.switches)}});
  for (const auto& [resource, replicas] : sharing.replicas) written.At("replicas").At(resource) = replicas;
}

Value WriteOutsideProcesses(const Card& card) {
  Value list = Value::List();
  for (const OutsideProcess& process : card.outside)
    list.Append(Value::Map({{"pid", process.pid}, {"command", process.command}, {"user", process.user}}));
  return list;
}

}  // namespace berth::manifest
