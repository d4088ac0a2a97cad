// The cards, and the MIG instances, that XIDs have taken out of service. That lasts until a reboot, a reset of the
// card, or until kClearFaultsLabel gets a new value.
#pragma once

#include <string>

#include "document/value.h"
#include "model/gpu_config.h"

namespace berth::devices {

// The XID that reports a memory row to be remapped at the next reset.
inline constexpr std::int64_t kRemapXid = 63;

class XidFaults {
 public:
  // Applies the config's XID rules and the node's `labels`. Returns whether kClearFaultsLabel has cleared the faults.
  bool Follow(const GpuConfig& config, const Labels& labels);
  // Records an XID. `slices` are those of the MIG instance that reported it, or kAllSlices.
  void Note(int index, const Card& card, std::int64_t xid, Slices slices);
  // Records a pending row remap, for a card on which the driver cannot be queried for it, as with MIG instances.
  void NoteRemap(const Card& card) { xids_.emplace(card.uuid, kRemap); }
  void Clear(const std::string& uuid);
  // Marks the card or its MIG instances as failed, or withholds the card, according to its recorded XIDs.
  void Mark(Card& card) const;

  [[nodiscard]] Value Write() const;
  void Read(const Value& record);

 private:
  static constexpr const char* kRemap = "remap";

  [[nodiscard]] XidEffect EffectOf(const std::string& entry) const;

  XidRules rules_;  // The XID rules of the last valid config.
  StringMap xids_;  // The recorded XID, by card UUID; for a MIG instance, by "UUID/SLICES".
  std::string cleared_by_;
};

}  // namespace berth::devices
