// The nodes, and what is free on each. Allocations are the only thing that changes what is free.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/placement/card_choice.h"
#include "model/node.h"
#include "model/workload.h"

namespace berth {

// A resource's place in NodeState::free.
using ResourceId = size_t;

struct CardState {
  Total booked_bytes = 0;
  int holders = 0;
};

// Pods that were running before berth saw them can over-commit a node, so `free` can be negative.
struct NodeState {
  std::shared_ptr<const Node> node;
  std::vector<Total> free;
  std::vector<CardState> cards;
  CardSet idle = 0;    // Usable, and held by nobody.
  CardSet opened = 0;  // Usable, and held in part.
  CardChooser* chooser = nullptr;

  [[nodiscard]] Total Free(ResourceId resource) const { return resource < free.size() ? free[resource] : 0; }
  [[nodiscard]] Total FreeBytes(int card) const { return node->cards[card].memory.value - cards[card].booked_bytes; }
};

struct Candidate {
  size_t node;
  std::int64_t preference;
};

class Fleet {
 public:
  // Adds the node or replaces the one of its name. It starts with everything free.
  void Set(std::shared_ptr<const Node> node);
  void Remove(const std::string& name);

  // Both ignore a node or a card that is not there. A card is known by its UUID, since a reboot can change indexes.
  void Take(const Allocation& allocation) { Book(allocation, 1); }
  void Release(const Allocation& allocation) { Book(allocation, -1); }

  // In the order in which they were added.
  [[nodiscard]] const std::vector<NodeState>& nodes() const { return nodes_; }
  [[nodiscard]] const NodeState* Find(const std::string& name) const;
  ResourceId IdOf(const std::string& resource);
  // The nodes that the rules allow. Valid until the next call.
  const std::vector<Candidate>& Allowed(const NodeRules& rules);

 private:
  void Book(const Allocation& allocation, int sign);

  std::vector<NodeState> nodes_;
  std::map<std::string, size_t> index_;
  std::map<std::string, ResourceId> resource_ids_{{kPods, 0}};
  std::map<Wiring, CardChooser> choosers_;
  std::map<NodeRules, std::vector<Candidate>> allowed_;
};

}  // namespace berth
