#include "model/link.h"

#include <array>

#include "base/text.h"

namespace berth::inline model {
namespace {

constexpr std::array<std::string_view, 5> kPcieNames{"SYS", "NODE", "PHB", "PXB", "PIX"};

}  // namespace

std::vector<int> CardIndexes(CardSet set) {
  std::vector<int> indexes;
  for (; set != 0; set = WithoutFirstCard(set)) indexes.push_back(FirstCard(set));
  return indexes;
}

std::string LinkName(Link link) {
  if (link >= Link::kNvLink) return "NV" + std::to_string(NvLinkCount(link));
  return std::string(kPcieNames[static_cast<size_t>(link)]);
}

std::optional<Link> ParseLink(std::string_view name) {
  if (name == "SOC") return Link::kSystem;  // Old drivers' word for SYS.
  for (size_t i = 0; i < kPcieNames.size(); ++i) {
    if (kPcieNames[i] == name) return static_cast<Link>(i);
  }
  const auto count = name.starts_with("NV") ? ParseInt(name.substr(2)) : std::nullopt;
  if (!count || *count < 1 || *count > kMaxNvLinks) return std::nullopt;
  return NvLinks(static_cast<int>(*count));
}

bool GpuTopology::Joins(CardSet set, Link least) const {
  if (set == 0 || least == Link::kSystem) return true;
  CardSet reached = CardBit(FirstCard(set));
  for (CardSet frontier = reached; frontier != 0;) {
    const int from = FirstCard(frontier);
    frontier = WithoutFirstCard(frontier);
    for (CardSet rest = set & ~reached; rest != 0; rest = WithoutFirstCard(rest)) {
      if (Between(from, FirstCard(rest)) < least) continue;
      reached |= CardBit(FirstCard(rest));
      frontier |= CardBit(FirstCard(rest));
    }
  }
  return reached == set;
}

}  // namespace berth::inline model
