// The node groups and their machines, and which nodes those have become. From these follow the engine's supply, and
// what a bought node is marked with, whether or not its Node object says so yet.
#pragma once

#include <functional>
#include <set>

#include "api/object.h"
#include "engine/placement/fleet.h"
#include "manifest/node_groups/gpu_machine.h"

namespace berth::scheduler {

// On a node that is to stay however idle it is. cluster-autoscaler's is taken, since operators know it.
inline constexpr const char* kKeepNodeAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
// On a bought node until all that belongs to its machine is there. No Node object has it.
inline constexpr const char* kBootingTaint = "berth.dev/booting";

class Inventory {
 public:
  // Gives why a provider cannot be used here, or "".
  using Allows = std::function<std::string(const std::string& cloud)>;
  explicit Inventory(Allows why_not) : why_not_(std::move(why_not)) {}

  // The first two take null once the object is gone. The last three return the nodes whose marks may have changed.
  void SetNode(const std::string& name, const Value* object);
  Strings SetGroup(const std::string& name, const Value* object);
  Strings SetMachine(manifest::GpuMachine machine);
  Strings EraseMachine(const std::string& name);

  // See ZoneOffering. An empty text ends it.
  void SetObstacle(const std::string& group, const std::string& domain, const std::string& text,
                   std::int64_t spares = 0);
  void SetUnused(const std::string& machine, bool unused);
  void NoteBoot(const std::string& group, Duration took);
  // For when the set-up of cards has changed.
  void ForgetTemplates();

  void Mark(Node& node) const;
  // Nothing unless it may have changed since the last call. `set_up` advertises a node's cards.
  std::optional<Supply> TakeSupply(const std::function<void(Node&)>& set_up);
  // Of the last supply.
  [[nodiscard]] std::vector<const Node*> templates() const;

  [[nodiscard]] const std::map<std::string, std::shared_ptr<const manifest::NodeGroup>>& groups() const {
    return groups_;
  }
  [[nodiscard]] const std::map<std::string, manifest::GpuMachine>& machines() const { return machines_; }
  // A cloud may replace a machine's node, so there can be two.
  [[nodiscard]] Strings NodesOf(const manifest::GpuMachine& machine) const;
  [[nodiscard]] bool IsKept(const std::string& node) const { return nodes_.at(node).kept; }
  // Whether it has this taint, or this condition holds.
  [[nodiscard]] bool Shows(const std::string& node, const std::string& sign) const {
    return Contains(nodes_.at(node).signs, sign);
  }
  // Whether it takes pods, or will.
  [[nodiscard]] bool Stays(const manifest::GpuMachine& machine) const;
  // Whether its group would now buy another kind of node, or not where it is.
  [[nodiscard]] bool IsOutdated(const manifest::GpuMachine& machine) const;
  [[nodiscard]] Value StatusOf(const std::string& group) const;

  std::string owner;                              // See CloudAccount.
  std::map<std::string, std::string> complaints;  // By group: why its cloud cannot be surveyed.

 private:
  struct NodeFacts {
    Strings aliases;  // By which a machine may know it.
    Strings signs;
    bool kept = false;
  };

  [[nodiscard]] const manifest::GpuMachine* MachineOf(const std::string& node) const;
  NodeGroupOffer OfferOf(const manifest::NodeGroup& group, const std::function<void(Node&)>& set_up);

  Allows why_not_;
  std::map<std::string, std::shared_ptr<const manifest::NodeGroup>> groups_;
  std::map<std::string, manifest::GpuMachine> machines_;
  std::map<std::string, NodeFacts> nodes_;
  std::multimap<std::string, std::string> nodes_by_alias_;
  std::map<std::string, std::string> machines_by_alias_;
  // Both by group and domain.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const Node>> templates_;
  std::map<std::pair<std::string, std::string>, std::pair<std::string, std::int64_t>> obstacles_;
  std::map<std::string, Duration> boot_times_;
  std::set<std::string> unused_;
  bool changed_ = false;
};

}  // namespace berth::scheduler
