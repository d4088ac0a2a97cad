#include "manifest/nvidia/topology_text.h"

#include <algorithm>

#include "document/terminal_text.h"

namespace berth::manifest {
namespace {

std::string CardName(size_t index) { return "GPU" + std::to_string(index); }

bool IsCell(const std::string& word) { return word == "X" || ParseLink(word); }

void ReadAffinity(const Strings& row, Card& card) {
  const auto rest = std::find_if_not(row.begin() + 1, row.end(), IsCell);
  if (rest == row.end()) return;
  if (ParseNumberList(*rest)) card.cpus = *rest;
  const auto numa_nodes = rest + 1 == row.end() ? std::nullopt : ParseNumberList(rest[1]);
  if (numa_nodes && numa_nodes->size() == 1) card.numa_node = numa_nodes->front();
}

// `names` are the column headers after the GPUs'. Newer drivers print NIC0 and so on, with the real names in a legend.
std::vector<Adapter> ReadAdapters(const Strings& names, const Labels& legend, const std::vector<Strings>& rows) {
  constexpr size_t kMaxAdapters = 256;
  std::vector<Adapter> adapters;
  for (size_t i = 0; i < std::min(names.size(), kMaxAdapters); ++i) {
    const auto named = legend.find(names[i] + ":");
    Adapter adapter{named == legend.end() ? names[i] : named->second};
    for (const Strings& row : rows) {
      const size_t cell = 1 + rows.size() + i;
      const auto link = cell < row.size() ? ParseLink(row[cell]) : std::nullopt;
      if (!link) return adapters;
      adapter.links.push_back(*link);
    }
    adapters.push_back(std::move(adapter));
  }
  return adapters;
}

// Old drivers print no NUMA column. GPUs with the same CPU affinity are then taken to be on the same NUMA node.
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
  Strings other_columns;
  Labels legend;
  for (const std::string& line : Split(CleanTerminalText(text), '\n')) {
    Strings words = Words(line);
    if (words.size() > 1 && words[0] == CardName(rows.size()) && IsCell(words[1])) {
      rows.push_back(std::move(words));
    } else if (rows.empty() && columns == 0) {
      words.erase(words.begin(), std::ranges::find(words, CardName(0)));  // Skips a pasted shell prompt.
      while (columns < words.size() && words[columns] == CardName(columns)) ++columns;
      other_columns.assign(words.begin() + static_cast<std::ptrdiff_t>(columns), words.end());
    } else if (words.size() == 2 && words[0].starts_with("NIC")) {
      legend[words[0]] = words[1];
    }
  }
  if (rows.empty()) return Fail("it has no row for GPU0; paste the output of `nvidia-smi topo -m`");
  if (rows.size() < columns)
    return Fail("it has no row of links for {}; paste the whole matrix", CardName(rows.size()));
  if (columns == 0 && rows.size() + 1 < rows[0].size() && IsCell(rows[0][rows.size() + 1]))
    return Fail("it has more columns than rows, and no line that names them; paste the whole matrix");
  if (rows.size() > kMaxCards) return Fail("it has {} GPUs; the limit is {}", rows.size(), kMaxCards);

  const auto count = static_cast<int>(rows.size());
  TopologyText topology{GpuTopology(count), std::vector<Card>(rows.size())};
  for (int a = 0; a < count; ++a) {
    if (std::ssize(rows[a]) <= count) return Fail("the row of {} is cut short; paste the whole matrix", CardName(a));
    for (int b = 0; b < count; ++b) {
      const std::string& cell = rows[a][b + 1];
      const auto link = ParseLink(cell);
      if (a == b ? cell != "X" : !link) {
        return Fail("the cell of {} and {} is {}; it must be {}", CardName(a), CardName(b), Quoted(cell),
                    a == b ? "X" : "one of NV#, PIX, PXB, PHB, NODE, SYS");
      }
      if (b > a && link) topology.gpu_topology.Set(a, b, *link);
      if (b < a && link != topology.gpu_topology.Between(a, b)) {
        return Fail("{} and {} are joined by {} in one row and {} in the other; make them agree", CardName(b),
                    CardName(a), rows[b][a + 1], cell);
      }
    }
    ReadAffinity(rows[a], topology.cards[a]);
  }
  InferNumaNodes(topology.cards);
  topology.adapters = ReadAdapters(other_columns, legend, rows);
  return topology;
}

std::string FormatTopology(const Node& node, const std::vector<int>& cards) {
  std::string text;
  for (size_t i = 0; i < cards.size(); ++i) text += "\t" + CardName(i);
  for (size_t i = 0; i < node.adapters.size(); ++i) text += fmt::format("\tNIC{}", i);
  text += "\tCPU Affinity\tNUMA Affinity\n";
  for (size_t i = 0; i < cards.size(); ++i) {
    text += CardName(i);
    for (const int other : cards)
      text += "\t" + (other == cards[i] ? " X " : LinkName(node.gpu_topology.Between(cards[i], other)));
    for (const Adapter& adapter : node.adapters) text += "\t" + LinkName(adapter.links[cards[i]]);
    const Card& card = node.cards[cards[i]];
    text += fmt::format("\t{}\t{}\n", card.cpus.empty() ? "N/A" : card.cpus,
                        card.numa_node < 0 ? "N/A" : std::to_string(card.numa_node));
  }
  if (!node.adapters.empty()) text += "\nNIC Legend:\n\n";
  for (size_t i = 0; i < node.adapters.size(); ++i) text += fmt::format("  NIC{}: {}\n", i, node.adapters[i].name);
  return text;
}

}  // namespace berth::manifest
