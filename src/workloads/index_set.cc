#include "workloads/index_set.h"

#include <algorithm>

#include "base/result.h"
#include "base/text.h"

namespace berth::workloads {

std::optional<IndexSet> IndexSet::Parse(std::string_view text) {
  IndexSet set;
  for (const std::string& part : text.empty() ? Strings{} : Split(text, ',')) {
    const Strings ends = Split(Trim(part), '-');
    const auto first = ParseInt(ends.front());
    const auto last = ParseInt(ends.back());
    if (ends.size() > 2 || !first || last < first || *last > kLargest) return std::nullopt;
    set.Add(static_cast<int>(*first), static_cast<int>(*last));
  }
  return set;
}

std::string IndexSet::Format() const {
  Strings parts;
  for (const auto& [first, last] : ranges_)
    parts.push_back(first == last ? std::to_string(first)
                                  : fmt::format("{}{}{}", first, last == first + 1 ? "," : "-", last));
  return Join(parts, ",");
}

void IndexSet::Add(int first, int last) {
  auto range = ranges_.upper_bound(first);
  if (range != ranges_.begin() && std::prev(range)->second + 1 >= first) --range;
  for (; range != ranges_.end() && range->first <= last + 1; range = ranges_.erase(range)) {
    first = std::min(first, range->first);
    last = std::max(last, range->second);
  }
  ranges_.emplace_hint(range, first, last);
}

void IndexSet::Add(const IndexSet& other) {
  for (const auto& [first, last] : other.ranges_) Add(first, last);
}

int IndexSet::size() const {
  int count = 0;
  for (const auto& [first, last] : ranges_) count += last - first + 1;
  return count;
}

int IndexSet::FirstFreeFrom(int index) const {
  const auto next = ranges_.upper_bound(index);
  return next == ranges_.begin() ? index : std::max(index, std::prev(next)->second + 1);
}

std::optional<int> IndexSet::At(int position) const {
  for (const auto& [first, last] : ranges_) {
    if (position <= last - first) return first + position;
    position -= last - first + 1;
  }
  return std::nullopt;
}

IndexSet IndexSet::At(const IndexSet& positions) const {
  IndexSet found;
  int position = 0;
  for (const auto& [first, last] : ranges_) {
    for (int index = first; index <= last; ++index, ++position) {
      if (positions.FirstFreeFrom(position) != position) found.Add(index);
    }
  }
  return found;
}

}  // namespace berth::workloads
