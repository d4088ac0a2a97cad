#include "model/gpu_config.h"

#include <algorithm>
#include <set>

#include "model/gpu_model.h"
#include "model/queue.h"

namespace berth::inline model {
namespace {

constexpr std::string_view kDisabled = "all-disabled";

std::string LabelOr(const Node& node, const char* key, const std::string& otherwise = "") {
  const auto found = node.labels.find(key);
  return found == node.labels.end() ? otherwise : found->second;
}

Result<Sharing> ChooseSharing(const Node& node, const GpuConfig& config) {
  if (!config.missing_sharings.empty()) return Fail("{}", config.missing_sharings);
  const std::string name = LabelOr(node, kPluginConfigLabel, config.default_sharing);
  if (name.empty()) return config.plain;
  if (const auto found = config.sharings.find(name); found != config.sharings.end()) return found->second;
  return Fail("{}", DescribeMissing("the device plugin's config", name, KeysOf(config.sharings)));
}

// The all-balanced layout: two of the smallest MIG instances, and one of each larger size that leaves room for them.
MigCounts Balanced(const MigGeometry& geometry) {
  MigCounts counts;
  for (const int compute : {1, 2, 3}) {
    const MigProfile* smallest = nullptr;
    for (const MigProfile& profile : geometry.profiles()) {
      if (profile.compute == compute && profile.name.ends_with("gb") &&
          (smallest == nullptr || profile.size < smallest->size))
        smallest = &profile;
    }
    if (smallest != nullptr) counts[smallest->name] = compute == 1 ? 2 : 1;
  }
  return counts;
}

Result<MigRule> BuiltIn(const std::string& name, const Card& card) {
  if (name == kDisabled) return MigRule{};
  if (name == "all-enabled") return MigRule{.enabled = true};
  if (name == "all-balanced") return MigRule{.enabled = true, .counts = Balanced(card.geometry)};
  Strings names{std::string(kDisabled), "all-enabled", "all-balanced"};
  for (const MigProfile& profile : card.geometry.profiles()) {
    if (names.emplace_back("all-" + SpellMigProfile(profile.name)) == name)
      return MigRule{.enabled = true, .counts = {{profile.name, profile.most}}};
  }
  if (name.starts_with("all-") && IsMigProfileName(name.substr(4)))
    return MigRule{.enabled = true, .counts = {{name.substr(4), 1}}};
  return Fail("MIG config {} does not exist; the built-in ones for this card are {}", Quoted(name), Join(names, ", "));
}

// The last rule of the MIG config `name` that applies to the card, if any does.
Result<std::optional<MigRule>> RuleFor(const GpuConfig& config, const std::string& name, const Card& card, int index) {
  if (name != kDisabled && !config.missing_mig_configs.empty()) return Fail("{}", config.missing_mig_configs);
  if (!config.mig_configs || !config.mig_configs->contains(name)) {
    if (config.mig_configs && name != kDisabled) {
      return Fail("MIG config {} does not exist; the ConfigMap replaces the built-in names with {}", Quoted(name),
                  Join(KeysOf(*config.mig_configs), ", "));
    }
    return card.geometry.empty() ? std::nullopt : std::optional(BERTH_TRY(BuiltIn(name, card)));
  }
  std::optional<MigRule> chosen;
  for (const MigRule& rule : config.mig_configs->at(name)) {
    if (!rule.pci_ids.empty() && std::ranges::count(rule.pci_ids, card.pci_id) == 0) continue;
    if (rule.devices ? std::ranges::count(*rule.devices, index) > 0 : !card.geometry.empty()) chosen = rule;
  }
  return chosen;
}

Status ApplyMigConfig(Node& node, const GpuConfig& config, const std::string& name, const std::vector<Slices>& busy) {
  bool covers = name == kDisabled;
  for (int index = 0; index < std::ssize(node.cards); ++index) {
    Card& card = node.cards[index];
    covers |= !card.fault.empty();
    if (!card.fault.empty() && card.geometry.empty()) continue;  // The failed card's MIG profiles are unknown.
    const std::optional<MigRule> rule = BERTH_TRY(RuleFor(config, name, card, index));
    if (!rule) continue;
    covers = true;
    const auto layout =
        rule->enabled ? ArrangeOn(card, rule->counts, index < std::ssize(busy) ? busy[index] : 0) : MigLayout{};
    if (!layout)
      return Fail("MIG config {} does not fit GPU {} ({}): {}", Quoted(name), index, card.product,
                  layout.error().message);
    card.mig = rule->enabled ? MigMode::kFixed : MigMode::kOff;
    card.layout = *layout;
    card.managed = true;
  }
  if (covers) return {};
  return Fail(
      "MIG config {} covers no card of the node, which has the {}{}", Quoted(name), node.cards.front().product,
      node.cards.front().geometry.empty() ? ", without MIG" : fmt::format(" (0x{:08X})", node.cards.front().pci_id));
}

Status CheckSingle(const Node& node) {
  std::set<std::string> kinds;
  for (const Card& card : node.cards) {
    if (card.mig == MigMode::kOff && card.fault.empty()) kinds.insert("whole cards");
    for (const MigInstance& instance : card.layout) kinds.insert(instance.profile);
  }
  if (kinds.size() < 2) return {};
  return Fail(
      "the MIG strategy single takes one profile on every card, and this node would have {}; set mig.strategy to mixed",
      Join({kinds.begin(), kinds.end()}, " and "));
}

Status CheckMps(const Node& node) {
  if (std::ranges::any_of(node.cards, [](const Card& card) { return card.mig != MigMode::kOff; }))
    return Fail("MPS does not go with MIG; use timeSlicing, or the MIG config all-disabled");
  const auto capability = [&](const char* key) { return ParseInt(LabelOr(node, key)).value_or(9); };
  const int most = capability("nvidia.com/gpu.compute.major") * 10 + capability("nvidia.com/gpu.compute.minor") < 75
                       ? 16
                       : kMaxMpsClients;
  for (const auto& [resource, replicas] : node.sharing.replicas) {
    if (replicas > most)
      return Fail("MPS takes at most {} replicas on the {}; lower them", most, node.cards.front().product);
  }
  return {};
}

}  // namespace

Result<MigLayout> ArrangeOn(const Card& card, const MigCounts& counts, Slices busy) {
  if (card.geometry.empty()) return Fail("the card has no MIG");
  for (const auto& [name, count] : counts) {
    if (count == 0 || card.geometry.Find(name) != nullptr) continue;
    Strings owners = GpuModelNames();
    std::erase_if(owners,
                  [&](const std::string& model) { return UsualGeometry(*FindGpuModel(model)).Find(name) == nullptr; });
    if (!owners.empty())
      return Fail("{} is a profile of the {}; this card has {}", name, Join(owners, " and the "),
                  Join(card.geometry.names(), ", "));
  }
  return card.geometry.Arrange(counts, card.layout, busy);
}

Status Configure(Node& node, const GpuConfig& config, const std::vector<Slices>& busy) {
  if (node.cards.empty()) return {};
  if (!config.fault.empty()) return Fail("{}", config.fault);
  Node wanted = node;
  for (Card& card : wanted.cards) {
    card.mig = std::min(card.mig, MigMode::kFixed);
    card.managed = false;
  }
  wanted.sharing = BERTH_TRY(ChooseSharing(node, config));
  const std::string dynamic = LabelOr(node, kDynamicMigLabel);
  const std::string name = LabelOr(node, kMigConfigLabel, config.disables_unlabelled ? std::string(kDisabled) : "");
  if (!dynamic.empty()) {
    if (dynamic != "dynamic")
      return Fail("the label {} cannot be {}; write dynamic, or remove it", kDynamicMigLabel, Quoted(dynamic));
    wanted.sharing.strategy = MigStrategy::kMixed;
    for (Card& card : wanted.cards) {
      card.mig = card.geometry.empty() ? MigMode::kOff : MigMode::kDynamic;
      card.layout.clear();
      card.managed = !card.geometry.empty();
    }
  } else if (config.manages_mig && !name.empty()) {
    BERTH_TRY(ApplyMigConfig(wanted, config, name, busy));
  }
  if (config.auto_mig_strategy && !CheckSingle(wanted)) wanted.sharing.strategy = MigStrategy::kMixed;
  if (wanted.sharing.strategy == MigStrategy::kSingle) BERTH_TRY(CheckSingle(wanted));
  if (wanted.sharing.mps) BERTH_TRY(CheckMps(wanted));
  node = std::move(wanted);
  return {};
}

void CopyMig(const Node& from, Node& to, bool managed_only) {
  for (Card& card : to.cards) {
    const auto old = std::ranges::find(from.cards, card.uuid, &Card::uuid);
    if (old == from.cards.end() || old->geometry != card.geometry || (managed_only && !old->managed)) continue;
    card.managed = managed_only;
    card.mig = old->mig;
    card.layout = old->layout;
  }
}

void ConfigureOrKeep(Node& node, const GpuConfig& config, const Node* previous, const std::vector<Slices>& busy) {
  const Status configured = Configure(node, config, busy);
  node.refusal = configured ? "" : configured.error().message;
  node.labels.erase(kMigStateLabel);
  if (!node.cards.empty() && config.manages_mig && node.labels.contains(kMigConfigLabel))
    node.labels[kMigStateLabel] = configured ? "success" : "failed";
  if (configured) return;
  node.sharing = previous != nullptr ? previous->sharing : Sharing{.list_strategy = config.plain.list_strategy};
  const bool is_asked =
      node.labels.contains(kMigConfigLabel) || node.labels.contains(kDynamicMigLabel) || config.disables_unlabelled;
  if (previous != nullptr && is_asked) CopyMig(*previous, node, true);
  if (node.sharing.strategy == MigStrategy::kSingle && !CheckSingle(node)) node.sharing.strategy = MigStrategy::kMixed;
}

}  // namespace berth::inline model
