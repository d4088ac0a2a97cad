#include "model/feature_discovery.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>

#include "model/fabric.h"

namespace berth::inline model {
namespace {

constexpr size_t kLongestLabel = 63;

std::string ProductLabel(std::string product, const std::string& ending) {
  std::erase_if(product, [](unsigned char c) { return std::isalnum(c) == 0 && std::strchr("-_. ", c) == nullptr; });
  return Join(Words(product), "-").substr(0, kLongestLabel - std::min(ending.size(), kLongestLabel)) + ending;
}

std::string NameOf(const Sharing& sharing, const MigProfile* profile) {
  return profile == nullptr || sharing.strategy == MigStrategy::kSingle
             ? kGpu
             : std::string(kMigPrefix) + SpellMigProfile(profile->name);
}

// The Portion for a MIG instance of `profile`, or for a whole card if `profile` is null.
Portion PortionOf(const Sharing& sharing, const MigProfile* profile, int start) {
  Portion portion{NameOf(sharing, profile), profile != nullptr ? profile->name : "", start};
  if (const auto found = sharing.replicas.find(portion.resource);
      found != sharing.replicas.end() && (profile == nullptr || !sharing.mps)) {
    portion.replicas = found->second;
    portion.mps = sharing.mps;
    if (sharing.renames) portion.resource += kSharedSuffix;
  }
  return portion;
}

std::vector<CardPart> PartsOf(const Card& card, const Sharing& sharing) {
  std::vector<CardPart> parts;
  if (card.mig == MigMode::kOff) {
    if (const Portion whole = PortionOf(sharing, nullptr, 0); whole.is_part())
      parts.push_back({.portion = whole, .memory = card.memory});
    return parts;
  }
  if (sharing.strategy == MigStrategy::kUnoffered) return parts;
  for (const MigProfile& profile : card.geometry.profiles()) {
    for (const int start : profile.starts) {
      const auto is_here = [&](const MigInstance& each) { return each.IsAt(profile.name, start); };
      if (card.mig == MigMode::kDynamic || std::ranges::any_of(card.layout, is_here))
        parts.push_back({PortionOf(sharing, &profile, start), profile.At(start), profile.most, profile.memory});
    }
  }
  return parts;
}

// The cards or MIG instances that are advertised under one resource name.
struct Stock {
  const Card* card = nullptr;  // The first such card.
  const MigProfile* profile = nullptr;
  std::int64_t devices = 0;
  std::int64_t faulty = 0;
};

void Describe(const std::string& name, const Stock& stock, Node& node) {
  const Portion portion = PortionOf(node.sharing, stock.profile, 0);
  if (stock.devices > 0)
    node.allocatable[portion.resource] = (stock.devices - stock.faulty) * portion.replicas * kMilli;
  const bool shared = portion.replicas > 1;
  const bool unoffered = stock.devices == 0;
  const std::string ending = (stock.profile != nullptr ? "-MIG-" + SpellMigProfile(stock.profile->name) : "") +
                             (shared && !node.sharing.renames && !unoffered ? "-SHARED" : "");
  const auto label = [&](const std::string& key, const auto& value) {
    node.labels.emplace(name + "." + key, fmt::format("{}", value));
  };
  label("product", ProductLabel(stock.card->product, ending));
  label("count", stock.profile != nullptr ? stock.devices : std::ssize(node.cards));
  label("memory", (stock.profile != nullptr ? stock.profile->memory : stock.card->total_memory()).value >> 20);
  label("replicas", unoffered ? 0 : portion.replicas);
  label("sharing-strategy", !shared || unoffered ? "none" : portion.mps ? "mps" : "time-slicing");
  if (stock.profile == nullptr) return;
  label("slices.gi", stock.profile->compute);
  label("slices.ci", stock.profile->compute);
  for (const auto& [key, value] : stock.profile->figures) label(key, value);
}

}  // namespace

void Advertise(Node& node) {
  node.labels.emplace(kHostnameLabel, node.name);
  node.labels.emplace("kubernetes.io/os", "linux");
  if (node.simulated) node.labels.insert({{kSimulatedLabel, "true"}, {"kubernetes.io/arch", "amd64"}});
  if (node.cards.empty()) return;

  std::erase_if(node.allocatable, [](const auto& entry) { return IsPartResource(entry.first); });
  node.allocatable[kGpu] = 0;
  std::map<std::string, Stock> stocks{{kGpu, {&node.cards.front()}}};
  for (Card& card : node.cards) {
    card.parts = PartsOf(card, node.sharing);
    if (card.mig == MigMode::kOff) {
      ++stocks[kGpu].devices;
      stocks[kGpu].faulty += card.FaultIn(kAllSlices).empty() ? 0 : 1;
      continue;
    }
    if (card.parts.empty() && card.withheld.empty())
      card.withheld =
          card.layout.empty()
              ? fmt::format("MIG mode is on, and it has no instance; label the node with a {}, such as all-disabled",
                            kMigConfigLabel)
              : "MIG mode is on, and the MIG strategy is none";
    for (const MigProfile& profile : card.geometry.profiles()) {
      const auto count =
          std::ranges::count(card.parts, profile.name, [](const CardPart& part) { return part.portion.profile; });
      if (count == 0) continue;
      Stock& stock = stocks[NameOf(node.sharing, &profile)];
      if (stock.profile == nullptr) stock = {&card, &profile};
      stock.devices += std::min<std::int64_t>(count, profile.most);
      const auto sound = std::ranges::count_if(card.parts, [&](const CardPart& part) {
        return part.portion.profile == profile.name && card.FaultIn(part.slices).empty();
      });
      stock.faulty += std::min<std::int64_t>(count, profile.most) - std::min<std::int64_t>(sound, profile.most);
    }
  }
  for (const auto& [name, stock] : stocks) Describe(name, stock, node);
  node.labels.insert(
      {{"nvidia.com/gpu.present", "true"}, {"nvidia.com/mps.capable", node.sharing.mps ? "true" : "false"}});
  if (node.sharing.strategy != MigStrategy::kUnoffered)
    node.labels.emplace("nvidia.com/mig.strategy", kMigStrategyNames[static_cast<size_t>(node.sharing.strategy)]);
}

bool IsAdvertisedLabel(std::string_view key) {
  static const Strings kStems{"gpu.present",  "gpu.product",          "gpu.count",           "gpu.memory",
                              "gpu.replicas", "gpu.sharing-strategy", "gpu.multiprocessors", "gpu.slices.",
                              "gpu.engines.", "mps.capable",          "mig.strategy",        "mig-"};
  constexpr std::string_view kPrefix = "nvidia.com/";
  return key.starts_with(kPrefix) && std::ranges::any_of(kStems, [&](const std::string& stem) {
           return key.substr(kPrefix.size()).starts_with(stem);
         });
}

}  // namespace berth::inline model
