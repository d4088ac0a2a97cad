// A machine and its cards.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/link.h"
#include "model/quantity.h"
#include "model/selector.h"

namespace berth {

// A process that uses a card which berth did not give it.
struct OutsideProcess {
  std::int64_t pid = 0;
  std::string command;
  std::string user;
  bool operator==(const OutsideProcess&) const = default;
};

struct Card {
  std::string uuid;
  std::string product;  // As NVML names it: "NVIDIA L40S".
  Bytes memory;
  int numa_node = -1;
  std::string cpus;  // The CPUs of that NUMA node, as "0-31,64-95"; empty if unknown.
  int minor = -1;    // The N of /dev/nvidiaN.
  std::string bus_id;
  std::string fault;  // Why it cannot be used; empty if it can.
  std::vector<OutsideProcess> outside;

  [[nodiscard]] bool usable() const { return fault.empty() && outside.empty(); }
  bool operator==(const Card&) const = default;
};

struct Node {
  std::string name;
  Labels labels;
  std::vector<Taint> taints;
  Resources allocatable;
  // Empty where berth knows only how many GPUs there are. It then counts them, but chooses and shares none.
  std::vector<Card> cards;
  Wiring wiring;
  bool simulated = false;

  bool operator==(const Node&) const = default;
};

// Adds the labels and the allocatable GPU count that NVIDIA's stack would give `node.cards`. Labels already set stay.
void Advertise(Node& node);

// "0-3,8" as its members.
std::optional<std::vector<int>> ParseNumberList(std::string_view text);
// The reverse, for sorted numbers.
std::string FormatNumberList(const std::vector<int>& numbers);

}  // namespace berth
