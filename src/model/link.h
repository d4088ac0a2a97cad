// The PCIe and NVLink connections between the cards of one node.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline model {

// Card indexes of one node, as bits.
using CardSet = std::uint64_t;
inline constexpr int kMaxCards = 64;

constexpr CardSet CardBit(int index) { return CardSet{1} << index; }
constexpr int CardCount(CardSet set) { return std::popcount(set); }
constexpr int FirstCard(CardSet set) { return std::countr_zero(set); }
constexpr CardSet WithoutFirstCard(CardSet set) { return set & (set - 1); }
std::vector<int> CardIndexes(CardSet set);

// The path between two cards, from worst to best. Values above kNvLink are two NVLinks, three, and so on.
enum class Link : std::uint8_t { kSystem, kNumaNode, kHostBridge, kPcieSwitches, kPcieSwitch, kNvLink };

inline constexpr int kMaxNvLinks = 100;
constexpr Link NvLinks(int count) { return static_cast<Link>(static_cast<int>(Link::kNvLink) + count - 1); }
constexpr int NvLinkCount(Link link) {
  return link < Link::kNvLink ? 0 : static_cast<int>(link) - static_cast<int>(Link::kNvLink) + 1;
}

// A link's name as in `nvidia-smi topo -m`: "SYS", "PIX", "NV12".
std::string LinkName(Link link);
std::optional<Link> ParseLink(std::string_view name);

// A symmetric matrix of links.
class GpuTopology {
 public:
  GpuTopology() = default;
  explicit GpuTopology(int cards, Link everywhere = Link::kSystem)
      : cards_(cards), links_(static_cast<size_t>(cards * cards), everywhere), adapters_(cards, Link::kSystem) {
    for (int card = 0; card < cards; ++card) Set(card, card, Link::kSystem);
  }

  [[nodiscard]] int cards() const { return cards_; }
  [[nodiscard]] Link Between(int a, int b) const { return links_[a * cards_ + b]; }
  void Set(int a, int b, Link link) { links_[a * cards_ + b] = links_[b * cards_ + a] = link; }

  // The card's best link to an RDMA adapter.
  [[nodiscard]] Link ToAdapter(int card) const { return adapters_[card]; }
  void NoteAdapter(int card, Link link) { adapters_[card] = std::max(adapters_[card], link); }

  // Whether each card of `set` reaches every other over links of at least `least`, without leaving the set. It need
  // not be direct: the eight cards of a cube mesh are joined by NVLink, and NCCL runs its rings over them.
  [[nodiscard]] bool Joins(CardSet set, Link least) const;

  auto operator<=>(const GpuTopology&) const = default;

 private:
  int cards_ = 0;
  std::vector<Link> links_;
  std::vector<Link> adapters_;
};

}  // namespace berth::inline model
