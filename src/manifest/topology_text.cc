#include "manifest/topology_text.h"

#include <algorithm>

namespace berth {
namespace {

// Pasted text often keeps "[4m" but loses the escape character before it.
std::string WithoutColours(std::string text) {
  std::erase(text, '\x1b');
  for (size_t at = text.find('['); at != std::string::npos; at = text.find('[', at)) {
    const size_t end = text.find_first_not_of("0123456789;", at + 1);
    if (end != std::string::npos && text[end] == 'm') {
      text.erase(at, end - at + 1);
    } else {
      ++at;
    }
  }
  return text;
}

std::string CardName(size_t index) { return "GPU" + std::to_string(index); }

bool IsCell(const std::string& word) { return word == "X" || ParseLink(word); }

void ReadAffinity(const Strings& row, Card& card) {
  const auto rest = std::find_if_not(row.begin() + 1, row.end(), IsCell);
  if (rest == row.end()) return;
  if (ParseNumberList(*rest)) card.cpus = *rest;
  const auto numa_nodes = rest + 1 == row.end() ? std::nullopt : ParseNumberList(rest[1]);
  if (numa_nodes && numa_nodes->size() == 1) card.numa_node = numa_nodes->front();
}

// Old drivers print no NUMA column. Cards with the same CPUs are then on the same node.
void InferNumaNodes(std::vector<Card>& cards) {
  if (std::ranges::any_of(cards, [](const Card& card) { return card.numa_node >= 0; })) return;
  std::map<std::string, int> nodes;
  for (Card& card : cards) {
    if (!card.cpus.empty()) card.numa_node = nodes.emplace(card.cpus, nodes.size()).first->second;
  }
}

}  // namespace

Result<TopologyText> ParseTopology(std::string_view text) {
  std::vector<Strings> rows;
  size_t columns = 0;
  for (const std::string& line : Split(WithoutColours(std::string(text)), '\n')) {
    Strings words = Words(line);
    if (words.size() > 1 && words[0] == CardName(rows.size()) && IsCell(words[1])) {
      rows.push_back(std::move(words));
    } else if (rows.empty() && columns == 0) {
      while (columns < words.size() && words[columns] == CardName(columns)) ++columns;
    }
  }
  if (rows.empty()) return Fail("it has no row for GPU0; paste the output of `nvidia-smi topo -m`");
  if (rows.size() < columns)
    return Fail("it has no row of links for {}; paste the whole matrix", CardName(rows.size()));
  if (rows.size() > kMaxCards) return Fail("it has {} GPUs; the limit is {}", rows.size(), kMaxCards);

  const auto count = static_cast<int>(rows.size());
  TopologyText topology{Wiring(count), std::vector<Card>(rows.size())};
  for (int a = 0; a < count; ++a) {
    if (std::ssize(rows[a]) <= count) return Fail("the row of {} is cut short; paste the whole matrix", CardName(a));
    for (int b = 0; b < count; ++b) {
      const std::string& cell = rows[a][b + 1];
      const auto link = ParseLink(cell);
      if (a == b ? cell != "X" : !link) {
        return Fail("the cell of {} and {} is {}; it must be {}", CardName(a), CardName(b), Quoted(cell),
                    a == b ? "X" : "one of NV#, PIX, PXB, PHB, NODE, SYS");
      }
      if (b > a && link) topology.wiring.Set(a, b, *link);
      if (b < a && link != topology.wiring.Between(a, b)) {
        return Fail("{} and {} are joined by {} in one row and {} in the other; make them agree", CardName(b),
                    CardName(a), rows[b][a + 1], cell);
      }
    }
    ReadAffinity(rows[a], topology.cards[a]);
  }
  InferNumaNodes(topology.cards);
  return topology;
}

std::string FormatTopology(const Node& node, const std::vector<int>& cards) {
  std::string text;
  for (size_t i = 0; i < cards.size(); ++i) text += "\t" + CardName(i);
  text += "\tCPU Affinity\tNUMA Affinity\n";
  for (size_t i = 0; i < cards.size(); ++i) {
    text += CardName(i);
    for (const int other : cards)
      text += "\t" + (other == cards[i] ? " X " : LinkName(node.wiring.Between(cards[i], other)));
    const Card& card = node.cards[cards[i]];
    text += fmt::format("\t{}\t{}\n", card.cpus.empty() ? "N/A" : card.cpus,
                        card.numa_node < 0 ? "N/A" : std::to_string(card.numa_node));
  }
  return text;
}

}  // namespace berth
