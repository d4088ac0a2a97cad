#include "engine/placement/fabric.h"

#include <algorithm>

namespace berth::engine {
namespace {

constexpr int kUnknown = -1;

// One node label: for each node, the rank of its value among all values of the label.
struct Column {
  std::string label;
  std::vector<int> values;
  bool is_used = false;
};

Column ReadColumn(const Fleet& fleet, const std::string& label) {
  // So that rack-2 comes before rack-10.
  const auto is_before = [](std::string_view a, std::string_view b) {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  };
  std::map<std::string_view, int, decltype(is_before)> numbers;
  std::vector<const int*> cells(fleet.id_count());
  for (NodeId id = 0; id < fleet.id_count(); ++id) {
    const auto& node = fleet.at(id).node;
    if (!node) continue;
    if (label == kFabricLevel) {
      cells[id] = &numbers[RdmaFabricOf(node->labels)];
    } else if (const auto found = node->labels.find(label); found != node->labels.end() && NamesDomain(found->second)) {
      cells[id] = &numbers[found->second];
    }
  }
  for (int next = 0; auto& [value, number] : numbers) number = next++;
  Column column{.label = label, .is_used = !numbers.empty()};
  for (const int* cell : cells) column.values.push_back(cell == nullptr ? kUnknown : *cell);
  return column;
}

std::vector<Column> ReadUsedColumns(const Fleet& fleet, const Strings& labels) {
  std::vector<Column> columns;
  for (const std::string& label : labels) {
    if (label == kHostnameLabel) continue;
    if (Column column = ReadColumn(fleet, label); column.is_used) columns.push_back(std::move(column));
  }
  return columns;
}

bool LiesWithin(const Column& inner, const Column& outer) {
  std::map<int, int> parents;
  for (size_t node = 0; node < inner.values.size(); ++node) {
    if (inner.values[node] != kUnknown &&
        parents.emplace(inner.values[node], outer.values[node]).first->second != outer.values[node])
      return false;
  }
  return true;
}

std::vector<Column> ChooseColumns(const Fleet& fleet, const FabricLevels& wanted) {
  std::vector<Column> columns;
  for (size_t i = 0; i <= wanted.known.size() && columns.empty(); ++i)
    columns = ReadUsedColumns(fleet, i < wanted.known.size() ? wanted.known[i] : CloudLevels());
  for (const std::string& label : wanted.named) {
    if (std::ranges::count(columns, label, &Column::label) > 0) continue;
    for (Column& named : ReadUsedColumns(fleet, {label})) {
      const auto narrower =
          label == kFabricLevel
              ? columns.begin()
              : std::ranges::find_if(columns, [&](const Column& each) { return !LiesWithin(named, each); });
      columns.insert(narrower, std::move(named));
    }
  }
  return columns;
}

// Gives nodes that lack a level's label synthetic values after all real ones, equal where their next level's are.
void FillGaps(std::vector<Column>& columns) {
  for (size_t level = columns.size(); level-- > 0;) {
    std::vector<int>& values = columns[level].values;
    const int first_free = std::ranges::max(values) + 1;
    for (int node = 0; node < std::ssize(values); ++node) {
      if (values[node] == kUnknown)
        values[node] = first_free + (level + 1 < columns.size() ? columns[level + 1].values[node] : node);
    }
  }
}

}  // namespace

Fabric::Fabric(const Fleet& fleet, const FabricLevels& wanted) : places_(fleet.id_count()) {
  std::vector<Column> columns = ChooseColumns(fleet, wanted);
  FillGaps(columns);
  for (NodeId id = 0; id < fleet.id_count(); ++id) {
    if (fleet.at(id).node) order_.push_back(id);
  }
  const auto first_difference = [&](NodeId a, NodeId b) {
    return std::ranges::find_if(columns, [&](const Column& column) { return column.values[a] != column.values[b]; });
  };
  std::ranges::sort(order_, [&](NodeId a, NodeId b) {
    const auto column = first_difference(a, b);
    return column == columns.end() ? a < b : column->values[a] < column->values[b];
  });
  const auto count = static_cast<int>(order_.size());
  for (int place = 0; place < count; ++place) places_[order_[place]] = place;
  for (auto column = columns.begin(); column != columns.end(); ++column) {
    labels_.push_back(column->label);
    auto& spans = spans_.emplace_back();
    for (int begin = 0, end = 0; begin < count; begin = end) {
      while (end < count && first_difference(order_[begin], order_[end]) > column) ++end;
      spans.resize(end, {begin, end - begin});
    }
  }
}

int Fabric::LevelOf(const std::string& label) const {
  return static_cast<int>(std::ranges::find(labels_, label) - labels_.begin());
}

std::span<const NodeId> Fabric::Around(NodeId node, int level) const {
  if (level == kWholeFleet) return order_;
  const auto [begin, size] = level == depth() ? std::pair(places_[node], 1) : spans_[level][places_[node]];
  return nodes().subspan(begin, size);
}

int Fabric::Closeness(NodeId node, NodeId other) const {
  int shared = 0;
  while (other != kNoNode && shared <= depth() && Share(node, other, shared)) ++shared;
  return shared;
}

}  // namespace berth::engine
