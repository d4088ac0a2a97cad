#include "checks/gpu_checks.h"

#include <algorithm>
#include <set>

#include "api/object.h"
#include "model/feature_discovery.h"
#include "model/gpu_model.h"

namespace berth::checks {
namespace {

// Why the MIG strategy or sharing config never advertises this resource name; "" if it can.
std::string WhyNotNamedSo(std::string_view resource, const Sharing& sharing) {
  if (resource.starts_with(kMigPrefix) && sharing.strategy != MigStrategy::kMixed)
    return sharing.strategy == MigStrategy::kSingle ? "under the MIG strategy single, instances are named "
                                                      "nvidia.com/gpu; ask for that, or set mig.strategy to mixed"
                                                    : "the MIG strategy is none; set mig.strategy to mixed";
  if (resource.ends_with(kSharedSuffix) && !sharing.renames)
    return "that name needs renameByDefault in the device plugin's config";
  return "";
}

std::string WhyUnoffered(std::string_view resource, const std::vector<Node>& nodes) {
  std::set<std::string> offered;
  std::string cause;
  for (const Node& node : nodes) {
    if (AmountOf(node.allocatable, resource) > 0) return "";
    for (const auto& [name, amount] : node.allocatable) {
      if (amount > 0 && (name == kGpu || IsPartResource(name))) offered.insert(name);
    }
    if (std::ranges::any_of(node.cards, [](const Card& card) { return !card.plain(); }))
      cause = WhyNotNamedSo(resource, node.sharing);
  }
  if (offered.empty()) return "";
  return cause.empty() ? "they offer " + Join({offered.begin(), offered.end()}, ", ") : cause;
}

std::string WhyUnconfigured(std::string_view resource, const GpuConfig& config) {
  if (!config.missing_sharings.empty()) return "";
  const auto allows = [&](const auto& entry) { return WhyNotNamedSo(resource, entry.second).empty(); };
  const std::string why = std::ranges::any_of(config.sharings, allows) ? "" : WhyNotNamedSo(resource, config.plain);
  return why.empty() || !resource.starts_with(kMigPrefix) ? why : why + " (or label a node berth.dev/mig=dynamic)";
}

}  // namespace

void CheckNodeSetup(Node& node, const GpuConfig& config, bool complete, const Field& labels) {
  if (node.labels.contains(kDynamicMigLabel) && !node.cards.empty()) {
    if (std::ranges::all_of(node.cards, &MigGeometry::empty, &Card::geometry))
      labels[kDynamicMigLabel].Warn(
          fmt::format("this has no effect, since the {} has no MIG; remove it", node.cards.front().product));
    if (labels[kMigConfigLabel])
      labels[kMigConfigLabel].Warn(fmt::format("this has no effect beside {}; remove one", kDynamicMigLabel));
  }
  if (!config.manages_mig && labels[kMigConfigLabel])
    labels[kMigConfigLabel].Warn("this has no effect, since migManager.enabled is false");
  ConfigureOrKeep(node, config, nullptr);
  Advertise(node);
  // Errors in the config files themselves are reported at those files, not at the node.
  if (node.refusal.empty() ||
      Contains({config.fault, config.missing_sharings, config.missing_mig_configs}, node.refusal))
    return;
  const Field place =
      node.refusal.starts_with("the device plugin") ? labels[kPluginConfigLabel] : labels[kMigConfigLabel];
  if (!complete && node.refusal.find(" does not exist") != std::string::npos)
    return place.Warn(node.refusal + ", or pass the values that define it with --values");
  place.Error(node.refusal);
}

void CheckPlainNodeSetup(const Node& node, const GpuConfig& config, bool complete, const Field& labels) {
  const auto product = node.labels.find(kProductLabel);
  if (product == node.labels.end() || !labels[kMigConfigLabel]) return;
  for (const std::string& name : GpuModelNames()) {
    const GpuModel& model = *FindGpuModel(name);
    const std::string label = Join(Words(model.product), "-");
    if (product->second != label && product->second != label + "-SHARED" &&
        !product->second.starts_with(label + "-MIG-"))
      continue;
    Node alike{.labels = node.labels};
    alike.cards.assign(
        std::clamp<std::int64_t>(labels["nvidia.com/gpu.count"].value().AsInt(1), 1, kMaxCards),
        {.product = std::string(model.product), .pci_id = model.pci_id, .geometry = UsualGeometry(model)});
    CheckNodeSetup(alike, config, complete, labels);
  }
}

void CheckOffered(const Field& pod, const std::vector<Node>& nodes, const GpuConfig* config) {
  const Value& annotations = pod.value()["metadata"]["annotations"];
  if (!annotations[kGpuMemoryAnnotation].is_null() || !annotations[kGpuFractionAnnotation].is_null()) return;
  for (const char* list : {"initContainers", "containers"}) {
    for (const Field& container : pod["spec"][list].Items()) {
      const Field resources = container["resources"];
      for (const Field& asked : resources[resources["limits"] ? "limits" : "requests"].Members()) {
        if ((asked.name() != kGpu && !IsPartResource(asked.name())) || asked.value().text() == "0") continue;
        const std::string why = !nodes.empty()      ? WhyUnoffered(asked.name(), nodes)
                                : config != nullptr ? WhyUnconfigured(asked.name(), *config)
                                                    : "";
        if (!why.empty()) asked.Warn(fmt::format("no node will offer {}; {}", asked.name(), why));
      }
    }
  }
}

}  // namespace berth::checks
