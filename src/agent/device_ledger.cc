#include "agent/device_ledger.h"

#include <algorithm>
#include <set>

#include "api/allocation.h"
#include "base/event_loop.h"
#include "base/file.h"
#include "engine/placement/node_finder.h"
#include "manifest/catalog.h"
#include "scheduler/scheduling_info.h"

namespace berth::agent {
namespace {

constexpr int kShareTokens = 256;  // More than a kubelet's maximum number of pods.

engine::Footprint PrintOf(engine::Fleet& fleet, const Node& node, const std::vector<HeldCard>& cards) {
  return fleet.FootprintOf({.node = node.name, .cards = cards});
}

void Fill(engine::Fleet& fleet, const Node& node, const std::vector<devices::GpuHolder>& gpu_holders) {
  fleet.Set(std::make_shared<const Node>(node));
  for (const devices::GpuHolder& holder : gpu_holders) fleet.Book(PrintOf(fleet, node, holder.cards), 1);
}

std::string WhyTaken(engine::Fleet& fleet, const Node& node, const std::vector<HeldCard>& cards) {
  for (const HeldCard& held : cards) {
    const auto index = devices::IndexOfCard(node, held);
    if (!index) return index.error().message;
    if (fleet.HasRoom(PrintOf(fleet, node, {held}))) continue;
    const Card& card = node.cards[*index];
    return fmt::format("GPU {} {}", *index,
                       !card.FaultIn(held.portion).empty() ? "has failed: " + card.FaultIn(held.portion)
                       : !card.withheld.empty()            ? "takes no work: " + card.withheld
                       : !card.outside.empty()             ? "is in use by " + card.outside.front().command
                       : !card.Takes(held.portion)         ? "is set up in another way now"
                                                           : "is held by another pod");
  }
  return "";
}

// The devices that the card offers as named resources: the whole card, or each of its parts.
std::vector<HeldCard> OffersOf(const Node& node, int card) {
  if (node.cards[card].plain()) return {{card, node.cards[card].uuid}};
  std::vector<HeldCard> offers;
  offers.reserve(node.cards[card].parts.size());
  for (int part = 0; part < std::ssize(node.cards[card].parts); ++part) offers.push_back(HoldPart(node, card, part, 0));
  return offers;
}

bool IsHeldByName(const HeldCard& offer, const std::vector<devices::GpuHolder>& gpu_holders) {
  const auto is_it = [&](const HeldCard& held) {
    return held.uuid == offer.uuid && held.portion.IsSameAs(offer.portion) &&
           held.portion.resource == offer.portion.resource && (held.portion.is_part() || held.share.value == 0);
  };
  return std::ranges::any_of(
      gpu_holders, [&](const devices::GpuHolder& holder) { return std::ranges::any_of(holder.cards, is_it); });
}

std::optional<HeldCard> HoldingOfToken(const std::string& token, const std::string& resource, std::uint32_t user,
                                       const devices::DeviceManager& device_manager) {
  const Node& node = device_manager.node();
  for (int card = 0; card < std::ssize(node.cards); ++card) {
    for (HeldCard& offer : OffersOf(node, card)) {
      offer.user = offer.portion.mps ? user : 0;
      if (Contains(TokensOf(node, offer), token)) return offer;
    }
  }
  // The id is from another GPU config, perhaps NVIDIA's plugin's, so the card is not reconfigured until the pod ends.
  auto held = device_manager.FindDevice(token.substr(0, token.find("::")));
  if (held && token.find("::") != std::string::npos) held->portion.replicas = kMaxSlotsPerCard;
  if (held && held->portion.is_part()) held->portion.resource = resource;
  return held;
}

}  // namespace

Strings TokensOf(const Node& node, const HeldCard& held) {
  const auto index = devices::IndexOfCard(node, held);
  if (!index) return {};
  const Card& card = node.cards[*index];
  const Portion& portion = held.portion;
  // Use the same device ids as NVIDIA's plugin where possible, since dcgm-exporter finds a device's pod by them.
  std::string name =
      portion.profile.empty() ? card.uuid : fmt::format("{}/{}@{}", card.uuid, portion.profile, portion.start);
  for (const MigInstance& instance : card.layout) {
    if (instance.IsAt(portion.profile, portion.start) && !instance.uuid.empty()) name = instance.uuid;
  }
  if (portion.replicas == 1) return {name};
  Strings tokens;
  for (int replica = 0; replica < portion.replicas; ++replica) tokens.push_back(fmt::format("{}::{}", name, replica));
  return tokens;
}

void DeviceLedger::Observe(const ObjectKey& key, const Value* pod) {
  const std::string id = scheduler::PodId(key);
  if (const LedgerPod* known = Find(id); known != nullptr && (pod == nullptr || known->uid != UidOf(*pod)))
    pods_.erase(id);
  if (pod == nullptr) return;
  const auto [entry, is_new] = pods_.try_emplace(id);
  LedgerPod& known = entry->second;
  known.admitted = !(*pod)["status"]["startTime"].is_null();
  known.ended = HasFinished(*pod);
  if (IsBeingDeleted(*pod)) {
    const Seconds grace(
        std::clamp<std::int64_t>((*pod)["metadata"]["deletionGracePeriodSeconds"].AsInt(), 0, kMaxInt32));
    known.killed_at = std::min(known.killed_at.value_or(Duration::max()), Uptime() + grace);
  }
  if (!is_new) return;
  known.uid = UidOf(*pod);
  Value bare = Value::Map({{"spec", (*pod)["spec"]}});
  Findings ignored;
  known.spec = manifest::ReadPod(Field(bare, ignored));
  for (manifest::Container& container : known.spec.containers)
    container = {container.role, container.name, container.requests};
  known.wants_shares = manifest::AsksForShares(*pod);
  const auto is_plugin_folder = [](const Value& volume) {
    return volume["hostPath"]["path"].text().find("/device-plugins") != std::string::npos;
  };
  known.is_rival = key.name.find("nvidia") != std::string::npos &&
                   key.name.find("device-plugin") != std::string::npos &&
                   std::ranges::any_of((*pod)["spec"]["volumes"].items(), is_plugin_folder);
  if ((*pod)["spec"]["schedulerName"].text() == kBerth) known.cards = ReadAllocation(*pod).value_or(Allocation{}).cards;
  known.is_foreign_pod = known.cards.empty();
}

void DeviceLedger::Recover(const std::vector<PodOnCards>& foreign_pods, const devices::PodDevices& devices,
                           const devices::DeviceManager& device_manager) {
  for (const PodOnCards& foreign_pod : foreign_pods) {
    if (LedgerPod* pod = Find(foreign_pod.pod); pod != nullptr && pod->uid == foreign_pod.uid && pod->is_foreign_pod)
      pod->cards = foreign_pod.cards;
  }
  for (const auto& [id, containers] : devices) {
    LedgerPod* pod = Find(id);
    if (pod == nullptr) continue;
    const bool is_unknown = pod->cards.empty();
    pod->tokens.clear();
    for (const auto& [container, by_resource] : containers) {
      for (const auto& [resource, tokens] : by_resource) {
        if (resource != kGpu && resource != kShareResource && !IsPartResource(resource)) continue;
        for (const std::string& token : tokens) {
          pod->tokens[resource].push_back(token);
          if (const auto held =
                  is_unknown ? HoldingOfToken(token, resource, pod->spec.user, device_manager) : std::nullopt)
            pod->cards.push_back(*held);
        }
      }
    }
  }
}

LedgerPod* DeviceLedger::Find(const std::string& id) { return pods_.contains(id) ? &pods_.at(id) : nullptr; }

std::vector<devices::GpuHolder> DeviceLedger::GpuHolders() const {
  std::vector<devices::GpuHolder> gpu_holders;
  for (const auto& [id, pod] : pods_) {
    if (pod.holds()) gpu_holders.push_back({pod.uid, pod.cards});
  }
  for (const devices::GpuHolder& arrival : expected_) {
    if (std::ranges::none_of(pods_, [&](const auto& entry) { return entry.second.uid == arrival.id; }))
      gpu_holders.push_back(arrival);
  }
  return gpu_holders;
}

std::string DeviceLedger::HolderOf(pid_t pid) const {
  std::string cgroups = ReadFile(fmt::format("/proc/{}/cgroup", pid)).value_or("");
  std::ranges::replace(cgroups, '_', '-');  // systemd writes a uid's dashes as underscores.
  const auto pod = std::ranges::find_if(
      pods_, [&](const auto& entry) { return cgroups.find("pod" + entry.second.uid) != std::string::npos; });
  return pod == pods_.end() ? "" : pod->second.uid;
}

StringMap DeviceLedger::Expect(const Arrivals& arrivals, const std::set<std::string>& promised, const Node& node) {
  expected_.clear();
  engine::Fleet fleet;
  Fill(fleet, node, GpuHolders());
  StringMap refusals;
  for (const auto& [ticket, arrival] : arrivals) {
    if (const LedgerPod* come = Find(arrival.pod); come != nullptr && come->uid == arrival.uid) continue;
    if (std::string why = promised.contains(ticket) ? "" : WhyTaken(fleet, node, arrival.cards); !why.empty()) {
      refusals[ticket] = std::move(why);
      continue;
    }
    fleet.Book(PrintOf(fleet, node, arrival.cards), 1);
    expected_.push_back({arrival.uid, arrival.cards});
  }
  return refusals;
}

void DeviceLedger::ForgetServed() {
  for (auto& [id, pod] : pods_) pod.served.clear();
}

std::string DeviceLedger::FindOtherPluginPod() const {
  const auto rival =
      std::ranges::find_if(pods_, [](const auto& entry) { return entry.second.is_rival && !entry.second.ended; });
  return rival == pods_.end() ? "" : rival->first;
}

Status DeviceLedger::Assign(LedgerPod& pod, const Node& node) {
  engine::Placer placer(Packing::kFirstFit);
  if (!pod.cards.empty()) {
    std::vector<devices::GpuHolder> started;
    for (const auto& [id, other] : pods_) {
      if (&other != &pod && other.holds() && (other.admitted || !other.tokens.empty()))
        started.push_back({other.uid, other.cards});
    }
    Node in_service = node;
    for (Card& card : in_service.cards) {
      card.withheld.clear();
      card.outside.clear();
    }
    Fill(placer.fleet, in_service, started);
    // Skip cards whose config changed after the pod was bound: the new config waits for the pod to end.
    std::vector<HeldCard> cards = pod.cards;
    std::erase_if(cards, [&](const HeldCard& held) {
      const auto index = devices::IndexOfCard(node, held);
      return index && !node.cards[*index].Takes(held.portion);
    });
    const std::string why = WhyTaken(placer.fleet, in_service, cards);
    return why.empty() ? Status() : Fail("{}", why);
  }
  if (pod.wants_shares) return Fail("only berth's scheduler gives out {}", kShareResource);
  Fill(placer.fleet, node, GpuHolders());
  Demand demand = manifest::Catalog().Resolve(pod.spec, "").demand;
  std::erase_if(demand.resources, [](const auto& entry) { return !IsPartResource(entry.first); });
  demand.rules = {};
  const engine::NodeFinder finder(placer, demand);
  const auto assignment = finder.Find();
  if (!assignment) return Fail("the node has no free GPUs for it; two slots of one GPU do not count as two");
  pod.cards = finder.Allocate(node, *assignment).cards;
  return {};
}

std::map<std::string, std::vector<devices::PluginDevice>> DeviceLedger::DeviceLists(const Node& node) const {
  const std::vector<devices::GpuHolder> gpu_holders = GpuHolders();
  engine::Fleet fleet;
  Fill(fleet, node, gpu_holders);
  const engine::NodeState& state = fleet.at(0);
  std::map<std::string, std::map<std::string, devices::PluginDevice>> devices{{kGpu, {}}};
  std::set<std::string> faulty;
  for (int index = 0; index < std::ssize(node.cards); ++index) {
    const Card& card = node.cards[index];
    std::vector<HeldCard> offers = OffersOf(node, index);
    const auto free =
        std::ranges::stable_partition(offers, [&](const HeldCard& offer) { return IsHeldByName(offer, gpu_holders); });
    MigCounts listed;
    for (auto offer = offers.begin(); offer != offers.end(); ++offer) {
      const int part = card.FindPart(offer->portion);
      if (part >= 0 && ++listed[offer->portion.profile] > card.parts[part].most) continue;
      const bool is_open = offer < free.begin() ||
                           (part < 0 ? (state.idle & CardBit(index)) != 0 : engine::IsOpen(state, {index, part}, 0));
      for (const std::string& token : TokensOf(node, *offer)) {
        devices[std::string(offer->asked_as())][token] = {
            token,
            is_open && card.usable() && card.FaultIn(offer->portion).empty() && (state.changing & CardBit(index)) == 0,
            card.numa_node};
        if (!card.FaultIn(offer->portion).empty()) faulty.insert(token);
      }
    }
  }
  for (int token = 0; token < kShareTokens; ++token)
    devices[kShareResource][std::to_string(token)] = {std::to_string(token)};
  // Keep advertising the device ids in use: a restarted kubelet fails any pod whose id is missing.
  for (const auto& [id, pod] : pods_) {
    for (const auto& [resource, tokens] : pod.ended ? devices::DevicesByResource{} : pod.tokens) {
      for (const std::string& token : tokens)
        devices[resource].try_emplace(token, token).first->second.healthy = !faulty.contains(token);
    }
  }
  std::map<std::string, std::vector<devices::PluginDevice>> lists;
  for (auto& [resource, by_token] : devices) {
    std::vector<devices::PluginDevice>& list = lists[resource];
    for (auto& [token, device] : by_token) list.push_back(std::move(device));
  }
  return lists;
}

}  // namespace berth::agent
