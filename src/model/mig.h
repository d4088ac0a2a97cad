// MIG geometry. A card is a row of memory slices, and an instance takes a run of them that starts where its profile
// allows. A layout is legal when no two instances overlap and no profile is over its maximum.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "model/quantity.h"

namespace berth::inline model {

// Memory slices of one card, as bits.
using Slices = std::uint32_t;
inline constexpr int kMaxSlices = 16;
inline constexpr Slices kAllSlices = (Slices{1} << kMaxSlices) - 1;

struct MigProfile {
  std::string name;  // "1g.10gb+me"
  int compute = 0;   // Compute slices.
  int size = 0;      // Memory slices.
  int most = 0;      // The most instances of this profile on one card.
  std::vector<int> starts;
  Bytes memory;                        // Usable memory, which is less than the profile's name says.
  std::map<std::string, int> figures;  // Attributes for node labels: "multiprocessors", "engines.copy".

  [[nodiscard]] Slices At(int start) const { return ((Slices{1} << size) - 1) << start; }
  bool operator==(const MigProfile&) const = default;
};

struct MigInstance {
  std::string profile;
  int start = 0;
  std::string uuid;  // Empty until the instance has been created.

  [[nodiscard]] bool IsAt(const std::string& name, int slice) const { return profile == name && start == slice; }
  bool operator==(const MigInstance&) const = default;
};
using MigLayout = std::vector<MigInstance>;
using MigCounts = std::map<std::string, int>;  // The number of instances of each profile.

// The MIG profiles of one GPU model; empty for a card without MIG. Copies share the profile list.
class MigGeometry {
 public:
  MigGeometry() = default;
  explicit MigGeometry(std::vector<MigProfile> profiles);

  [[nodiscard]] const std::vector<MigProfile>& profiles() const;
  [[nodiscard]] bool empty() const { return profiles().empty(); }
  [[nodiscard]] const MigProfile* Find(std::string_view name) const;
  [[nodiscard]] Strings names() const;
  [[nodiscard]] int slices() const;

  // Finds a layout with `counts` instances, sorted by start slice. It keeps as many of the `present` instances in place
  // as it can, preferring those on `busy` slices. The error says why no placement is legal.
  [[nodiscard]] Result<MigLayout> Arrange(const MigCounts& counts, const MigLayout& present = {},
                                          Slices busy = 0) const;

  bool operator==(const MigGeometry& other) const {
    return profiles_ == other.profiles_ || profiles() == other.profiles();
  }

 private:
  std::shared_ptr<const std::vector<MigProfile>> profiles_;
};

// NVIDIA's name for an instance with this much of a card's memory: "3g.40gb".
std::string NameMigProfile(int compute, Bytes instance, Bytes card);
// Whether `name` is a well-formed profile name, which may have attributes ("+me") and a compute slice count ("1c.").
bool IsMigProfileName(std::string_view name);
// A profile's fraction of the card's compute slices: 3/7 for "3g.40gb". An empty geometry counts as seven slices.
double PartOfCard(std::string_view profile, const MigGeometry& geometry);
// A profile's name as written in resource names, labels and the built-in configs: "1g.10gb.me".
std::string SpellMigProfile(std::string name);

}  // namespace berth::inline model
