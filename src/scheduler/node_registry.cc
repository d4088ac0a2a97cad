#include "scheduler/node_registry.h"

#include <algorithm>

#include "manifest/core/nodes.h"
#include "model/feature_discovery.h"
#include "model/gpu_labels.h"
#include "model/queue.h"

namespace berth::scheduler {

namespace {

bool IsOffered(const Resources::value_type& entry) {
  return entry.second > 0 && (entry.first == kGpu || IsPartResource(entry.first));
}

// The agent always advertises the share resource, and a kubelet withdraws a device plugin's resources when it exits.
bool IsServedByAgent(const Node& plain) { return AmountOf(plain.allocatable, kShareResource) > 0; }

std::vector<Slices> BusySlices(const engine::NodeState* state) {
  std::vector<Slices> busy;
  for (size_t card = 0; state != nullptr && card < state->sharing.size(); ++card) {
    busy.push_back(0);
    for (size_t part = 0; part < state->sharing[card].holders.size(); ++part)
      busy.back() |= state->sharing[card].holders[part] > 0 ? state->node->cards[card].parts[part].slices : 0;
  }
  return busy;
}

}  // namespace

Strings NodeRegistry::Set(const ObjectKey& key, const Value* object) {
  if (key.kind == "ConfigMap") {
    files_.SetConfigMap(key, object);
    return Reconfigure();
  }
  if (key.kind == "CSINode") {
    volume_limits_.erase(key.name);
    if (object != nullptr) volume_limits_[key.name] = manifest::ReadVolumeLimits(*object);
    return {key.name};
  }
  auto& entries = key.kind == "Node" ? plain_ : described_;
  Strings changed = std::move(names_[key]);
  names_.erase(key);
  for (const std::string& name : changed) entries.erase(name);
  if (object == nullptr) return changed;

  Findings findings;
  std::vector<Node> nodes = manifest::ReadNodes(Field(*object, findings));
  if (findings.has_error()) return changed;
  for (Node& node : nodes) {
    const std::string name = node.name;
    if (!entries.try_emplace(name, key, std::move(node), ReadAgentReport(*object)).second) continue;
    names_[key].push_back(name);
    changed.push_back(name);
  }
  return changed;
}

Strings NodeRegistry::SetValues(const Source& values) {
  Findings ignored;
  files_.SetValues(values, ignored);
  return Reconfigure();
}

Strings NodeRegistry::Reconfigure() {
  config_ = manifest::ReadGpuConfig(files_);
  return KeysOf(described_);
}

Strings NodeRegistry::SetSilent(const std::string& name, bool silent) {
  const bool changed = silent ? silent_.insert(name).second : silent_.erase(name) > 0;
  return changed ? Strings{name} : Strings{};
}

std::string NodeRegistry::WhyUnready(const Entry& entry) const {
  return silent_.contains(entry.node.name) ? "berth's agent does not answer" : entry.agent ? entry.agent->unready : "";
}

Node NodeRegistry::Describe(const Entry& entry, const Node* plain, const engine::NodeState* known) const {
  Node node = entry.node;
  if (plain != nullptr) manifest::Overlay(node, *plain);
  if (entry.agent) std::erase_if(node.labels, [](const auto& label) { return IsAdvertisedLabel(label.first); });
  if (node.simulated || options_.sets_up_gpu_nodes) {
    const Node* previous = !node.simulated ? &entry.node : known != nullptr ? known->node.get() : nullptr;
    if (previous != nullptr) CopyMig(*previous, node, false);
    ConfigureOrKeep(node, config_, previous, BusySlices(known));
  }
  ApplyCardStates(node.labels, node);
  if (const std::string why = WhyUnready(entry); !why.empty()) {
    for (Card& card : node.cards) card.withheld = why;
  }
  Advertise(node);
  return node;
}

std::optional<Node> NodeRegistry::Find(const std::string& name, const engine::NodeState* known) const {
  const Entry* described = described_.contains(name) ? &described_.at(name) : nullptr;
  const Node* plain = plain_.contains(name) ? &plain_.at(name).node : nullptr;
  if (plain == nullptr ? described == nullptr || (options_.needs_plain_nodes && !described->node.simulated)
                       : described == nullptr && !options_.plain_nodes_count)
    return std::nullopt;
  // Another device plugin has taken over from the agent.
  if (described != nullptr && plain != nullptr && !WhyUnready(*described).empty() && !IsServedByAgent(*plain) &&
      std::ranges::any_of(plain->allocatable, IsOffered))
    described = nullptr;
  Node node = described != nullptr ? Describe(*described, plain, known) : *plain;
  if (described == nullptr && options_.needs_plain_nodes && IsServedByAgent(node))
    std::erase_if(node.allocatable, IsOffered);
  if (const auto limits = volume_limits_.find(name); limits != volume_limits_.end())
    node.allocatable.insert(limits->second.begin(), limits->second.end());
  NoteDeparture(node);
  return node;
}

void NodeRegistry::BuildTemplateNode(Node& node) const {
  if (!node.cards.empty()) ConfigureOrKeep(node, config_, nullptr);
  Advertise(node);
}

Labels NodeRegistry::OwnLabelsOf(const std::string& name) const {
  return plain_.contains(name) ? plain_.at(name).node.labels : Labels{};
}

std::vector<PodOnCards> NodeRegistry::ForeignPodsOf(const std::string& name) const {
  const auto found = described_.find(name);
  return found != described_.end() && found->second.agent ? found->second.agent->foreign_pods
                                                          : std::vector<PodOnCards>{};
}

const ObjectKey* NodeRegistry::SourceOf(const std::string& name) const {
  const auto found = described_.find(name);
  return found == described_.end() ? nullptr : &found->second.source;
}

}  // namespace berth::scheduler
