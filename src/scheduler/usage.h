// What is in use, by node and by queue, summed from the allocations.
#pragma once

#include <map>
#include <string>

#include "document/value.h"
#include "engine/engine.h"

namespace berth::scheduler {

class Usage {
 public:
  explicit Usage(const engine::Engine& engine);

  // Quantities by resource. A card that is held in part counts as one GPU.
  [[nodiscard]] Value OfNode(const std::string& name) const;
  // A ClusterQueue's status, in Kueue's words where it has them.
  [[nodiscard]] Value OfQueue(const std::string& name) const;

 private:
  const engine::Engine& engine_;
  std::map<std::string, Resources> by_node_;
  std::map<std::string, std::int64_t> running_;
  std::map<std::string, std::int64_t> waiting_;
};

}  // namespace berth::scheduler
