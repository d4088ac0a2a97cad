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
  int most = 0;      // On one card.
  std::vector<int> starts;
  Bytes memory;                        // Less than its name says.
  std::map<std::string, int> figures;  // For node labels: "multiprocessors", "engines.copy".

  [[nodiscard]] Slices At(int start) const { return ((Slices{1} << size) - 1) << start; }
  bool operator==(const MigProfile&) const = default;
};

struct MigInstance {
  std::string profile;
  int start = 0;
  std::string uuid;  // Empty until it exists.

  [[nodiscard]] bool IsAt(const std::string& name, int slice) const { return profile == name && start == slice; }
  bool operator==(const MigInstance&) const = default;
};
using MigLayout = std::vector<MigInstance>;
using MigCounts = std::map<std::string, int>;  // By profile.

// The profiles of one kind of card; none for a card without MIG. Copies share them.
class MigGeometry {
 public:
  MigGeometry() = default;
  explicit MigGeometry(std::vector<MigProfile> profiles);

  [[nodiscard]] const std::vector<MigProfile>& profiles() const;
  [[nodiscard]] bool empty() const { return profiles().empty(); }
  [[nodiscard]] const MigProfile* Find(std::string_view name) const;
  [[nodiscard]] Strings names() const;
  [[nodiscard]] int slices() const;

  // Places these instances, ordered by their starts. Of those that are `present` it keeps as many as it can where
  // they are, first the ones that lie in `busy`. The error says why no placement is legal.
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
// Whether it has the form of a profile's name, which may have attributes and a count of compute slices.
bool IsMigProfileName(std::string_view name);
// By compute slices: 3/7 for "3g.40gb". An empty geometry is taken to have seven.
double PartOfCard(std::string_view profile, const MigGeometry& geometry);
// As it stands in resources, labels and the built-in configs: "1g.10gb.me".
std::string SpellMigProfile(std::string name);

}  // namespace berth::inline model
