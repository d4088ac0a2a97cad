#include "control/node_registry.h"

#include "manifest/nodes.h"

namespace berth {

Strings NodeRegistry::Set(const ObjectKey& key, const Value* object) {
  auto& entries = key.kind == "Node" ? plain_ : described_;
  Strings changed = std::move(names_[key]);
  names_.erase(key);
  for (const std::string& name : changed) entries.erase(name);
  if (object == nullptr) return changed;

  Findings findings;
  std::vector<Node> nodes = ReadNodes(Field(*object, findings));
  if (findings.has_error()) return changed;
  for (Node& node : nodes) {
    const std::string name = node.name;
    if (!entries.try_emplace(name, key, std::move(node)).second) continue;
    names_[key].push_back(name);
    changed.push_back(name);
  }
  return changed;
}

std::optional<Node> NodeRegistry::Find(const std::string& name) const {
  const auto described = described_.find(name);
  const auto plain = plain_.find(name);
  if (described == described_.end()) {
    return plain != plain_.end() && plain_nodes_count_ ? std::optional(plain->second.node) : std::nullopt;
  }
  Node node = described->second.node;
  if (plain != plain_.end()) Overlay(node, plain->second.node);
  return node;
}

const ObjectKey* NodeRegistry::SourceOf(const std::string& name) const {
  const auto found = described_.find(name);
  return found == described_.end() ? nullptr : &found->second.source;
}

}  // namespace berth
