#include "model/node.h"

#include <cctype>

namespace berth {
namespace {

std::string ProductLabel(std::string product) {
  std::erase_if(product, [](unsigned char c) { return std::isalnum(c) == 0 && std::strchr("-_. ", c) == nullptr; });
  return Join(Words(product), "-");
}

}  // namespace

void Advertise(Node& node) {
  node.labels.emplace("kubernetes.io/hostname", node.name);
  node.labels.emplace("kubernetes.io/os", "linux");
  if (node.simulated) node.labels.insert({{"berth.dev/simulated", "true"}, {"kubernetes.io/arch", "amd64"}});
  if (node.cards.empty()) return;
  node.allocatable[kGpu] = std::ssize(node.cards) * kMilli;
  const Card& card = node.cards.front();
  node.labels.insert({{"nvidia.com/gpu.present", "true"},
                      {"nvidia.com/gpu.product", ProductLabel(card.product)},
                      {"nvidia.com/gpu.count", std::to_string(node.cards.size())},
                      {"nvidia.com/gpu.memory", std::to_string(card.memory.value >> 20)},
                      {"nvidia.com/gpu.replicas", "1"},
                      {"nvidia.com/gpu.sharing-strategy", "none"},
                      {"nvidia.com/mps.capable", "false"}});
}

std::optional<std::vector<int>> ParseNumberList(std::string_view text) {
  constexpr std::int64_t kLargest = 1'000'000;
  std::vector<int> numbers;
  if (Trim(text).empty()) return numbers;
  for (const std::string& part : Split(text, ',')) {
    const Strings ends = Split(Trim(part), '-');
    const auto first = ParseInt(ends.front());
    const auto last = ParseInt(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first || *last > kLargest) return std::nullopt;
    if (std::ssize(numbers) + *last - *first > kLargest) return std::nullopt;
    for (auto number = *first; number <= *last; ++number) numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

std::string FormatNumberList(const std::vector<int>& numbers) {
  Strings parts;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    parts.push_back(first == last ? std::to_string(numbers[first])
                                  : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return Join(parts, ",");
}

}  // namespace berth
