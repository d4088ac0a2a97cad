// The cards, and the MIG instances, that XIDs have taken out of service. That lasts until a reboot, a reset of the
// card, or until kClearFaultsLabel gets a new value.
#pragma once

#include <string>

#include "document/value.h"
#include "model/gpu_config.h"

namespace berth::devices {

// The driver has found a row of memory to remap at the next reset.
inline constexpr std::int64_t kRemapXid = 63;

class XidFaults {
 public:
  // `labels` are the node's own. Returns whether they have cleared the faults.
  bool Follow(const GpuConfig& config, const Labels& labels);
  // `slices` are those of the MIG instance that it came from, or kAllSlices.
  void Note(int index, const Card& card, std::int64_t xid, Slices slices);
  // For a card whose driver cannot be asked for its remaps, as with MIG instances.
  void NoteRemap(const Card& card) { xids_.emplace(card.uuid, kRemap); }
  void Clear(const std::string& uuid);
  // Gives the card its faults, or withholds it, if it has had any.
  void Mark(Card& card) const;

  [[nodiscard]] Value Write() const;
  void Read(const Value& record);

 private:
  static constexpr const char* kRemap = "remap";

  [[nodiscard]] XidEffect EffectOf(const std::string& entry) const;

  XidRules rules_;  // Of the last good config.
  StringMap xids_;  // By UUID; for a MIG instance, by "UUID/SLICES".
  std::string cleared_by_;
};

}  // namespace berth::devices
