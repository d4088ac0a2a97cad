// Completion indexes, kept as ranges, so that the cost of a Job's step does not grow with the indexes that are done.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace berth::workloads {

class IndexSet {
 public:
  static constexpr int kLargest = 1'000'000;

  // Reads "0-3,8". Nothing if the text is no such list.
  static std::optional<IndexSet> Parse(std::string_view text);
  // As Parse(), for a text that berth or Kubernetes wrote.
  static IndexSet Read(std::string_view text) { return Parse(text).value_or(IndexSet()); }
  // As Kubernetes writes them: only three or more in a row are a range.
  [[nodiscard]] std::string Format() const;

  void Add(int index) { Add(index, index); }
  void Add(int first, int last);
  void Add(const IndexSet& other);

  [[nodiscard]] int size() const;
  // The lowest number from `index` on that is not in the set.
  [[nodiscard]] int FirstFreeFrom(int index) const;
  // The member at this position, counted from 0.
  [[nodiscard]] std::optional<int> At(int position) const;
  // The members at these positions.
  [[nodiscard]] IndexSet At(const IndexSet& positions) const;

 private:
  std::map<int, int> ranges_;  // The last of each, by its first. No two touch.
};

}  // namespace berth::workloads
