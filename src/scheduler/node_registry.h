// Merges Node, GpuNode, SimulatedNode and CSINode objects into nodes, with their cards set up as the GPU config asks.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/agent_exchange.h"
#include "api/object.h"
#include "engine/placement/fleet.h"
#include "manifest/nvidia/operator_values.h"

namespace berth::scheduler {

class NodeRegistry {
 public:
  struct Options {
    bool plain_nodes_count = false;  // Otherwise a Node object only adds to a node that another kind describes.
    bool needs_plain_nodes = false;  // If set, a GpuNode without a Node is stale, and ignored.
    bool sets_up_gpu_nodes = false;  // For what-ifs: the GPU config overrides the set-up that GpuNodes report.
  };
  explicit NodeRegistry(Options options) : options_(options), config_(manifest::ReadGpuConfig(files_)) {}

  // All three return the names of the nodes that may have changed.
  // Takes a Node, GpuNode, SimulatedNode, CSINode or ConfigMap, or null once it is gone. An invalid one yields no node.
  Strings Set(const ObjectKey& key, const Value* object);
  Strings SetValues(const Source& values);
  Strings SetSilent(const std::string& name, bool silent);

  // `known` is the node as the engine has it, if it does.
  [[nodiscard]] std::optional<Node> Find(const std::string& name, const engine::NodeState* known) const;
  // Sets up and advertises the cards of a node that does not exist yet.
  void BuildTemplateNode(Node& node) const;
  // The GpuNode or SimulatedNode that describes the node, or null.
  [[nodiscard]] const ObjectKey* SourceOf(const std::string& name) const;
  // The labels on the Node object itself.
  [[nodiscard]] Labels OwnLabelsOf(const std::string& name) const;
  [[nodiscard]] std::vector<PodOnCards> ForeignPodsOf(const std::string& name) const;

  [[nodiscard]] const manifest::GpuFiles& gpu_files() const { return files_; }
  [[nodiscard]] const GpuConfig& gpu_config() const { return config_; }

 private:
  struct Entry {
    ObjectKey source;
    Node node;
    std::optional<AgentReport> agent;
  };

  Strings Reconfigure();
  [[nodiscard]] Node Describe(const Entry& entry, const Node* plain, const engine::NodeState* known) const;
  [[nodiscard]] std::string WhyUnready(const Entry& entry) const;

  Options options_;
  manifest::GpuFiles files_;
  GpuConfig config_;
  std::map<ObjectKey, Strings> names_;
  std::map<std::string, Entry> described_;
  std::map<std::string, Entry> plain_;
  std::map<std::string, Resources> volume_limits_;
  std::set<std::string> silent_;  // Nodes whose agent does not answer.
};

}  // namespace berth::scheduler
