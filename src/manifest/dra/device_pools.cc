#include "manifest/dra/device_pools.h"

#include <algorithm>

#include "model/mig.h"

namespace berth::manifest {
namespace {

bool IsPartOfCard(const Device& device) {
  return !device.Text("parentUUID").empty() || device.Text("type") == "mig" ||
         device.Text("type").ends_with("partition");
}

std::int64_t MemoryOf(const Device& device) {
  const auto found = device.capacity.find(device.Qualify("memory"));
  return found == device.capacity.end() ? 0 : found->second.amount / kMilli;
}

// A name for the card that the device is, or is a part of.
std::string CardOf(const ResourceSlice::Entry& entry) {
  const Device& device = *entry.device;
  if (!device.Text("parentUUID").empty()) return device.Text("parentUUID");
  if (IsPartOfCard(device) && !device.Text("deviceID").empty()) return device.id.pool + "/" + device.Text("deviceID");
  if (!device.Text("uuid").empty()) return device.Text("uuid");
  return device.id.pool + "/" + (entry.counters.empty() ? device.id.name : entry.counters.begin()->first);
}

// A MIG instance is as much of its card as it has of the compute slices, and any other part as it has of the memory.
void SizeGpus(DeviceSet& set) {
  std::vector<Total> of_parts(set.gpus.size());
  for (const NodeDevice& listed : set.devices) {
    if (listed.gpu < 0) continue;
    const bool is_disjoint = IsPartOfCard(*listed.device) && listed.counters.empty();
    Bytes& memory = set.gpus[listed.gpu].memory;
    memory.value = std::max(memory.value, is_disjoint ? Saturate(of_parts[listed.gpu] += MemoryOf(*listed.device))
                                                      : MemoryOf(*listed.device));
  }
  for (NodeDevice& listed : set.devices) {
    const Device& device = *listed.device;
    if (listed.gpu >= 0) {
      const std::int64_t whole = set.gpus[listed.gpu].memory.value;
      listed.nano_gpus = MemoryOf(device) > 0 ? Scale(MemoryOf(device), kNanoPerGpu, whole) : kNanoPerGpu;
      if (const std::string& profile = device.Text("profile"); device.Text("type") == "mig" && !profile.empty())
        listed.nano_gpus = static_cast<std::int64_t>(std::clamp(PartOfCard(profile, {}), 0.0, 1.0) * kNanoPerGpu);
      listed.nano_gpus = std::max<std::int64_t>(listed.nano_gpus, 1);
    }
  }
}

class PoolBuilder {
 public:
  explicit PoolBuilder(DevicePool& pool) : pool_(pool), set_(pool.set) {}

  void Build() {
    std::int64_t generation = 0;
    for (const auto& [name, slice] : pool_.slices) generation = std::max(generation, slice.generation);
    std::set<std::string> places;
    for (const auto& [name, slice] : pool_.slices) {
      if (slice.generation != generation) continue;
      current_.push_back(&slice);
      set_.hash = set_.hash * 31 + slice.hash;
      if (!slice.node_name.empty()) pool_.nodes.insert(slice.node_name);
      for (const auto& [counter_set, counters] : slice.counter_sets) {
        for (const auto& [counter, amount] : counters) {
          counters_[{counter_set, counter}].emplace_back(&slice, set_.amounts.size());
          set_.amounts.push_back(amount);
        }
      }
      for (const ResourceSlice::Entry& entry : slice.devices) places.insert(entry.device->node_name);
    }
    counters_span_nodes_ = places.size() > 1 && !counters_.empty();
    for (const ResourceSlice* slice : current_) {
      for (const ResourceSlice::Entry& entry : slice->devices) Add(*slice, entry);
    }
    const auto id_of = [](const NodeDevice& each) -> const DeviceId& { return each.device->id; };
    std::ranges::sort(set_.devices, {}, id_of);
    set_.has_incomplete_pool |= std::ssize(current_) != current_.front()->slice_count ||
                                std::ranges::adjacent_find(set_.devices, {}, id_of) != set_.devices.end();
    if (set_.has_incomplete_pool) set_ = {.has_incomplete_pool = true, .hash = set_.hash};
    SizeGpus(set_);
  }

 private:
  void Add(const ResourceSlice& slice, const ResourceSlice::Entry& entry) {
    const Device& device = *entry.device;
    NodeDevice listed{
        .device = entry.device, .taints = entry.taints, .is_local = !device.node_name.empty() && !counters_span_nodes_};
    pool_.has_network_devices |= !listed.is_local;
    if (listed.is_local) pool_.nodes.insert(device.node_name);
    for (const auto& [counter_set, counters] : entry.counters) {
      for (const auto& [counter, amount] : counters) {
        // Before Kubernetes 1.35, each slice had its own counter sets.
        const auto& known = counters_[{counter_set, counter}];
        const auto own = std::ranges::find(known, &slice, &std::pair<const ResourceSlice*, int>::first);
        set_.has_incomplete_pool |= known.empty();
        if (!known.empty()) listed.counters.emplace_back((own != known.end() ? *own : known.front()).second, amount);
      }
    }
    if (!GpuResourceOfDriver(device.id.driver).empty()) {
      const auto [gpu, is_new] = gpus_.try_emplace(CardOf(entry), set_.gpus.size());
      if (is_new) set_.gpus.push_back({gpu->first, device.Text("productName")});
      listed.gpu = gpu->second;
    }
    set_.devices.push_back(std::move(listed));
  }

  DevicePool& pool_;
  DeviceSet& set_;
  std::vector<const ResourceSlice*> current_;
  std::map<std::pair<std::string, std::string>, std::vector<std::pair<const ResourceSlice*, int>>> counters_;
  std::map<std::string, int> gpus_;
  bool counters_span_nodes_ = false;
};

bool Reaches(const Node& node, const Device& device) {
  if (!device.node_name.empty()) return device.node_name == node.name;
  return Matches(device.node_labels, node.labels) && Matches(device.node_fields, {{"metadata.name", node.name}});
}

// Gives the device its place among the node's GPUs.
void PlaceGpu(const Node& node, const DeviceGpu& gpu, NodeDevice& listed, DeviceSet& set) {
  listed.gpu = static_cast<int>(std::ranges::find(set.gpus, gpu.uuid, &DeviceGpu::uuid) - set.gpus.begin());
  if (listed.gpu < std::ssize(set.gpus)) return;
  if (node.cards.empty() && listed.gpu < kMaxCards && listed.is_reachable) return set.gpus.push_back(gpu);
  listed.gpu = -1;
  // It could be any of the cards that berth's agent hands out.
  if (!node.cards.empty() && GpuResourceOfDriver(listed.device->id.driver) == kGpu)
    listed.taints.push_back({"berth.dev/unknown-to-agent", "", "NoSchedule"});
}

GpuTopology InferLinks(const Node& node, const DeviceSet& set) {
  GpuTopology links(static_cast<int>(set.gpus.size()),
                    node.labels.contains(kCliqueLabel) ? Link::kNvLink : Link::kSystem);
  Strings roots(set.gpus.size());
  for (const NodeDevice& listed : set.devices) {
    if (listed.gpu >= 0) roots[listed.gpu] = listed.device->Text(kPcieRootAttribute);
  }
  for (int a = 0; a < links.cards(); ++a) {
    for (int b = 0; b < a; ++b) {
      if (!roots[a].empty() && roots[a] == roots[b]) links.Set(a, b, std::max(links.Between(a, b), Link::kHostBridge));
    }
  }
  return links;
}

}  // namespace

void DevicePools::Rebuild(const Key& key, std::optional<Strings>& changed) {
  DevicePool& pool = pools_.at(key);
  const auto index = [&](bool is_listed) {
    Strings nodes(pool.nodes.begin(), pool.nodes.end());
    if (changed) changed->insert(changed->end(), nodes.begin(), nodes.end());
    if (pool.has_network_devices) {
      nodes.emplace_back();
      changed.reset();
    }
    for (const std::string& node : nodes) {
      if (is_listed) by_node_[node].insert(key);
      if (!is_listed && by_node_[node].erase(key) > 0 && by_node_[node].empty()) by_node_.erase(node);
    }
  };
  index(false);
  if (pool.slices.empty()) return static_cast<void>(pools_.erase(key));
  pool = {std::move(pool.slices)};
  PoolBuilder(pool).Build();
  index(true);
}

std::optional<Strings> DevicePools::SetSlice(const std::string& name, const Value* object) {
  std::optional<Strings> changed = Strings{};
  if (const auto old = pool_of_slice_.extract(name)) {
    pools_.at(old.mapped()).slices.erase(name);
    Rebuild(old.mapped(), changed);
  }
  if (object == nullptr) return changed;
  Findings findings;
  ResourceSlice slice = ReadResourceSlice(Field(*object, findings));
  if (findings.has_error()) return changed;
  const Key& key = pool_of_slice_[name] = {slice.driver, slice.pool};
  pools_[key].slices[name] = std::move(slice);
  Rebuild(key, changed);
  return changed;
}

std::optional<Strings> DevicePools::SetTaintRule(const std::string& name, const Value* object) {
  Findings ignored;
  rules_.erase(name);
  if (object != nullptr) rules_[name] = ReadDeviceTaintRule(Field(*object, ignored));
  return std::nullopt;
}

const DeviceSet& DevicePools::SetOf(const DeviceId& id) const {
  static const DeviceSet kNone;
  const auto pool = pools_.find({id.driver, id.pool});
  return pool == pools_.end() ? kNone : pool->second.set;
}

DeviceSet DevicePools::Merge(const std::vector<const DevicePool*>& pools, const Node& node) const {
  DeviceSet set;
  std::string facts = node.name;
  for (const Card& card : node.cards) set.gpus.push_back({card.uuid, card.product, card.memory});
  for (const DevicePool* pool : pools) {
    const int first_counter = static_cast<int>(set.amounts.size());
    set.amounts.insert(set.amounts.end(), pool->set.amounts.begin(), pool->set.amounts.end());
    set.has_incomplete_pool |= pool->set.has_incomplete_pool && pool->nodes.contains(node.name);
    facts += fmt::format(" {}", pool->set.hash);
    for (const NodeDevice& of_pool : pool->set.devices) {
      const bool is_reachable = Reaches(node, *of_pool.device);
      if (!is_reachable && (of_pool.is_local || of_pool.counters.empty())) continue;
      NodeDevice& listed = set.devices.emplace_back(of_pool);
      listed.is_reachable = is_reachable;
      for (auto& [counter, amount] : listed.counters) counter += first_counter;
      listed.first_capacity = static_cast<int>(set.amounts.size());
      for (const auto& [key, capacity] : listed.device->capacity) {
        if (listed.device->is_shared) set.amounts.push_back(capacity.amount);
      }
      if (listed.gpu >= 0) PlaceGpu(node, pool->set.gpus[listed.gpu], listed, set);
      for (const auto& [name, rule] : rules_) {
        if (rule.Matches(listed.device->id)) listed.taints.push_back(rule.taint);
      }
      set.has_parts |= listed.nano_gpus > 0 && (listed.nano_gpus < kNanoPerGpu || listed.device->is_shared);
      facts += fmt::format(" {} {} {}", listed.device->id.name, is_reachable, listed.gpu);
      for (const Taint& taint : listed.taints) facts += Describe(taint);
    }
  }
  set.links = node.cards.empty() ? InferLinks(node, set) : node.gpu_topology;
  set.hash = StableHash(facts) + (node.labels.contains(kCliqueLabel) ? 1 : 0);
  return set;
}

std::optional<DeviceSet> DevicePools::DevicesOf(const Node& node) const {
  std::set<Key> keys;
  for (const std::string& name : {std::string(), node.name}) {
    if (const auto found = by_node_.find(name); found != by_node_.end())
      keys.insert(found->second.begin(), found->second.end());
  }
  std::vector<const DevicePool*> pools;
  pools.reserve(keys.size());
  for (const Key& key : keys) pools.push_back(&pools_.at(key));
  if (pools.empty()) return std::nullopt;
  return Merge(pools, node);
}

DeviceSet DevicePools::ExpectedDevicesOf(const Node& node) const {
  using enum DeviceAttribute::Type;
  const std::string name = "a new node";
  DevicePool gpus;
  DevicePool domains;
  const auto add = [&](DevicePool& pool, Device device, const std::map<std::string, DeviceAttribute>& attributes) {
    for (const auto& [key, attribute] : attributes) device.attributes[device.Qualify(key)] = attribute;
    device.node_name = name;
    ResourceSlice& slice = pool.slices[""];
    slice.hash = StableHash(fmt::format("{} {}", slice.hash, device.Text("productName")));
    slice.devices.push_back({std::make_shared<const Device>(std::move(device))});
  };
  const auto label = [&](const char* key) { return node.labels.contains(key) ? node.labels.find(key)->second : "0"; };
  const std::string capability =
      label("nvidia.com/gpu.compute.major") + "." + label("nvidia.com/gpu.compute.minor") + ".0";
  for (size_t i = 0; i < node.cards.size(); ++i) {
    add(gpus,
        {.id = {"gpu.nvidia.com", name, fmt::format("gpu-{}", i)},
         .capacity = {{"gpu.nvidia.com/memory", {"memory", Saturate(Total{node.cards[i].memory.value} * kMilli)}}}},
        {{"type", {kString, "gpu"}},
         {"productName", {kString, node.cards[i].product}},
         {"cudaComputeCapability", {kVersion, capability}}});
  }
  add(domains, {.id = {"compute-domain.nvidia.com", name, "channel-0"}},
      {{"type", {kString, "channel"}}, {"id", {kInt, "0"}}});
  PoolBuilder(gpus).Build();
  PoolBuilder(domains).Build();
  return Merge({&domains, &gpus}, {.name = name, .labels = node.labels});
}

}  // namespace berth::manifest
