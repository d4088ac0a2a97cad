// The GPU configuration from the GPU Operator's Helm values and ConfigMaps, and how it is applied to a node.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/xids.h"

namespace berth::inline model {

// One entry of a mig-parted config.
struct MigRule {
  std::vector<std::uint32_t> pci_ids;       // The GPU models it applies to; empty for all.
  std::optional<std::vector<int>> devices;  // The card indexes it applies to; unset for all.
  bool enabled = false;
  MigCounts counts;
};
using MigConfigs = std::map<std::string, std::vector<MigRule>>;

struct GpuConfig {
  std::string fault;  // An error in any of the config's files. The whole config is then refused.

  std::map<std::string, Sharing> sharings;
  std::string default_sharing;
  Sharing plain;                   // For a node that names no device plugin config, if there is no default.
  bool auto_mig_strategy = false;  // No MIG strategy was configured: use single where possible, otherwise mixed.

  bool manages_mig = true;
  std::optional<MigConfigs> mig_configs;  // If set, these replace the built-in MIG configs.
  bool disables_unlabelled = false;       // Turns MIG off on nodes that name no MIG config, instead of leaving them.

  // Error messages, set if the Helm values name a ConfigMap that does not exist.
  std::string missing_sharings;
  std::string missing_mig_configs;

  XidRules xids;
};

// Changes `node` from its cards' current state to the state that the config and the node's labels ask for. `busy` has
// the MIG slices in use on each card. On an error, `node` is unchanged. Call Advertise() afterwards.
Status Configure(Node& node, const GpuConfig& config, const std::vector<Slices>& busy = {});

// Like Configure(), but an error is recorded in Node::refusal, and the node keeps the set-up of `previous` or, without
// one, its cards' current state. Sets the label kMigStateLabel.
void ConfigureOrKeep(Node& node, const GpuConfig& config, const Node* previous, const std::vector<Slices>& busy = {});

// Copies the MIG mode and layout from `from` to `to`, for the cards that both nodes have.
void CopyMig(const Node& from, Node& to, bool managed_only);

// MigGeometry::Arrange() for a card. If a profile belongs to another GPU model, the error names that model.
Result<MigLayout> ArrangeOn(const Card& card, const MigCounts& counts, Slices busy = 0);

}  // namespace berth::inline model
