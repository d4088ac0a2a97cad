#include "model/mig.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace berth::inline model {
namespace {

// Tries every legal placement. A card has a few thousand at most.
class Arranger {
 public:
  Arranger(std::vector<const MigProfile*> wanted, const MigLayout& present, Slices busy)
      : wanted_(std::move(wanted)), present_(present), busy_(busy) {}

  std::optional<MigLayout> Best() && {
    Place(0, 0);
    return std::move(best_);
  }

 private:
  void Place(Slices taken, int worth) {
    if (placed_.size() == wanted_.size()) {
      if (worth > best_worth_) best_ = placed_;
      best_worth_ = std::max(best_worth_, worth);
      return;
    }
    const MigProfile& profile = *wanted_[placed_.size()];
    // Tries the highest start first, since a 3g instance at slice 0 wastes a compute slice.
    for (auto start = profile.starts.rbegin(); start != profile.starts.rend(); ++start) {
      const bool tried = !placed_.empty() && placed_.back().profile == profile.name && placed_.back().start < *start;
      if (tried || (taken & profile.At(*start)) != 0) continue;
      const auto kept =
          std::ranges::find_if(present_, [&](const auto& each) { return each.IsAt(profile.name, *start); });
      placed_.push_back(kept != present_.end() ? *kept : MigInstance{profile.name, *start});
      const int gain = kept == present_.end() ? 0 : (busy_ & profile.At(*start)) != 0 ? kMaxSlices + 1 : 1;
      Place(taken | profile.At(*start), worth + gain);
      placed_.pop_back();
    }
  }

  std::vector<const MigProfile*> wanted_;
  const MigLayout& present_;
  Slices busy_;
  MigLayout placed_;
  std::optional<MigLayout> best_;
  int best_worth_ = -1;
};

bool TakeNumber(std::string_view& text, std::string_view unit) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  if (digits == 0 || !text.substr(digits).starts_with(unit)) return false;
  text.remove_prefix(digits + unit.size());
  return true;
}

}  // namespace

MigGeometry::MigGeometry(std::vector<MigProfile> profiles)
    : profiles_(std::make_shared<const std::vector<MigProfile>>(std::move(profiles))) {}

const std::vector<MigProfile>& MigGeometry::profiles() const {
  static const std::vector<MigProfile> kNoProfiles;
  return profiles_ ? *profiles_ : kNoProfiles;
}

const MigProfile* MigGeometry::Find(std::string_view name) const {
  const auto found = std::ranges::find(profiles(), name, &MigProfile::name);
  return found == profiles().end() ? nullptr : &*found;
}

Strings MigGeometry::names() const {
  Strings all;
  for (const MigProfile& profile : profiles()) all.push_back(profile.name);
  return all;
}

int MigGeometry::slices() const { return empty() ? 0 : std::ranges::max(profiles(), {}, &MigProfile::size).size; }

Result<MigLayout> MigGeometry::Arrange(const MigCounts& counts, const MigLayout& present, Slices busy) const {
  std::vector<const MigProfile*> wanted;
  int memory = 0;
  int compute = 0;
  for (const auto& [name, count] : counts) {
    if (count == 0) continue;
    const MigProfile* profile = Find(name);
    if (profile == nullptr) return Fail("the card has no profile {}, only {}", name, Join(names(), ", "));
    if (count > profile->most)
      return Fail("it has {} of {}, and the card holds at most {}", count, name, profile->most);
    wanted.insert(wanted.end(), count, profile);
    memory += count * profile->size;
    compute += count * profile->compute;
  }
  if (memory > slices()) return Fail("it takes {} memory slices, and the card has {}", memory, slices());
  std::ranges::stable_sort(wanted, std::greater(), &MigProfile::size);
  auto layout = Arranger(wanted, present, busy).Best();
  if (!layout) {
    const int most = std::ranges::max(profiles(), {}, &MigProfile::compute).compute;
    if (compute > most) return Fail("it takes {} compute slices, and the card has {}", compute, most);
    return Fail("its instances overlap wherever they may start");
  }
  std::ranges::sort(*layout, {}, &MigInstance::start);
  return std::move(*layout);
}

std::string NameMigProfile(int compute, Bytes instance, Bytes card) {
  const Total eighths = (Total{instance.value} * 8 + card.value - 1) / card.value;
  const Total gibibytes = (Total{card.value} + (1 << 30) - 1) >> 30;
  return fmt::format("{}g.{}gb", compute, Saturate((eighths * gibibytes + 4) / 8));
}

bool IsMigProfileName(std::string_view name) {
  TakeNumber(name, "c.");
  if (!TakeNumber(name, "g.") || !TakeNumber(name, "gb")) return false;
  return name.empty() || (name.size() > 1 && (name[0] == '+' || name[0] == '-') &&
                          name.find_first_not_of("abcdefghijklmnopqrstuvwxyz.,", 1) == std::string_view::npos);
}

double PartOfCard(std::string_view profile, const MigGeometry& geometry) {
  constexpr int kUsualSlices = 7;
  int slices = geometry.empty() ? kUsualSlices : 1;
  for (const MigProfile& each : geometry.profiles()) slices = std::max(slices, each.compute);
  return static_cast<double>(ParseInt(profile.substr(0, profile.find('g'))).value_or(1)) / slices;
}

std::string SpellMigProfile(std::string name) {
  std::ranges::replace(name, '+', '.');
  return name;
}

}  // namespace berth::inline model
