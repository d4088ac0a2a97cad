// What the GPU Operator's values and ConfigMaps ask for, and what that makes of one node.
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
  std::vector<std::uint32_t> pci_ids;       // Empty for every model.
  std::optional<std::vector<int>> devices;  // Nothing for all.
  bool enabled = false;
  MigCounts counts;
};
using MigConfigs = std::map<std::string, std::vector<MigRule>>;

struct GpuConfig {
  std::string fault;  // A mistake in any of its files, for which all of it is refused.

  std::map<std::string, Sharing> sharings;
  std::string default_sharing;
  Sharing plain;                 // For a node that names none, if there is no default.
  bool names_as_needed = false;  // Nobody has chosen a MIG strategy, so it is mixed wherever it cannot be single.

  bool manages_mig = true;
  std::optional<MigConfigs> mig_configs;  // They replace the built-in names.
  bool disables_unlabelled = false;       // Otherwise a node that names no MIG config stays as it is.

  // Set where the values name a ConfigMap that is not there.
  std::string missing_sharings;
  std::string missing_mig_configs;

  XidRules xids;
};

// Takes a node whose cards are as they are now, and makes them what the config and its labels ask for. `busy` has, by
// card, the slices that are in use. On an error, nothing has changed. Advertise() comes after it.
Status Configure(Node& node, const GpuConfig& config, const std::vector<Slices>& busy = {});

// The same; but on an error, it notes that in the node, and takes the set-up of `previous`, or else leaves the cards
// as they are. Sets the label kMigStateLabel.
void ConfigureOrKeep(Node& node, const GpuConfig& config, const Node* previous, const std::vector<Slices>& busy = {});

// Gives the cards that both nodes have the MIG mode and the layout of the first.
void CopyMig(const Node& from, Node& to, bool managed_only);

// As MigGeometry::Arrange(), for a card. The error names the model that a foreign profile belongs to.
Result<MigLayout> ArrangeOn(const Card& card, const MigCounts& counts, Slices busy = 0);

}  // namespace berth::inline model
