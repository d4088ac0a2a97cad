#include "control/agent/residents.h"

#include <algorithm>
#include <set>

#include "base/event_loop.h"
#include "base/file.h"
#include "control/pod_terms.h"
#include "engine/placement/seat.h"
#include "manifest/allocation.h"
#include "manifest/catalog.h"

namespace berth {
namespace {

constexpr int kShareTokens = 256;  // More than a kubelet takes pods.

Footprint PrintOf(Fleet& fleet, const Node& node, const std::vector<HeldCard>& cards) {
  return fleet.FootprintOf({.node = node.name, .cards = cards});
}

void Fill(Fleet& fleet, const Node& node, const std::vector<Tenant>& tenants) {
  fleet.Set(std::make_shared<const Node>(node));
  for (const Tenant& tenant : tenants) fleet.Book(PrintOf(fleet, node, tenant.cards), 1);
}

std::string WhyTaken(Fleet& fleet, const Node& node, const std::vector<HeldCard>& cards) {
  for (const HeldCard& held : cards) {
    const auto index = IndexOfCard(node, held);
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

// Each way in which the card can be asked for by a resource's name.
std::vector<HeldCard> OffersOf(const Node& node, int card) {
  if (node.cards[card].plain()) return {{card, node.cards[card].uuid}};
  std::vector<HeldCard> offers;
  offers.reserve(node.cards[card].parts.size());
  for (int part = 0; part < std::ssize(node.cards[card].parts); ++part) offers.push_back(HoldPart(node, card, part, 0));
  return offers;
}

bool IsHeldByName(const HeldCard& offer, const std::vector<Tenant>& tenants) {
  const auto is_it = [&](const HeldCard& held) {
    return held.uuid == offer.uuid && held.portion.IsSameAs(offer.portion) &&
           held.portion.resource == offer.portion.resource && (held.portion.is_part() || held.share.value == 0);
  };
  return std::ranges::any_of(tenants, [&](const Tenant& tenant) { return std::ranges::any_of(tenant.cards, is_it); });
}

std::optional<HeldCard> HoldingOfToken(const std::string& token, const std::string& resource, std::uint32_t user,
                                       const Keeper& keeper) {
  const Node& node = keeper.node();
  for (int card = 0; card < std::ssize(node.cards); ++card) {
    for (HeldCard& offer : OffersOf(node, card)) {
      offer.user = offer.portion.mps ? user : 0;
      if (Contains(TokensOf(node, offer), token)) return offer;
    }
  }
  // It is from another set-up, perhaps of NVIDIA's plugin, so its card must wait for it.
  auto held = keeper.FindDevice(token.substr(0, token.find("::")));
  if (held && token.find("::") != std::string::npos) held->portion.replicas = kMostReplicas;
  if (held && held->portion.is_part()) held->portion.resource = resource;
  return held;
}

}  // namespace

Strings TokensOf(const Node& node, const HeldCard& held) {
  const auto index = IndexOfCard(node, held);
  if (!index) return {};
  const Card& card = node.cards[*index];
  const Portion& portion = held.portion;
  // NVIDIA's own, where it has them, since dcgm-exporter finds a device's pod by them.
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

void Residents::Observe(const ObjectKey& key, const Value* pod) {
  const std::string id = PodId(key);
  if (const Resident* known = Find(id); known != nullptr && (pod == nullptr || known->uid != UidOf(*pod)))
    pods_.erase(id);
  if (pod == nullptr) return;
  const auto [entry, is_new] = pods_.try_emplace(id);
  Resident& resident = entry->second;
  resident.admitted = !(*pod)["status"]["startTime"].is_null();
  resident.ended = HasFinished(*pod);
  if (IsBeingDeleted(*pod)) {
    const Seconds grace(
        std::clamp<std::int64_t>((*pod)["metadata"]["deletionGracePeriodSeconds"].AsInt(), 0, kMaxInt32));
    resident.killed_at = std::min(resident.killed_at.value_or(Duration::max()), Uptime() + grace);
  }
  if (!is_new) return;
  resident.uid = UidOf(*pod);
  Value bare = Value::Map({{"spec", (*pod)["spec"]}});
  Findings ignored;
  resident.spec = ReadPod(Field(bare, ignored));
  for (Container& container : resident.spec.containers)
    container = {container.role, container.name, container.requests};
  resident.wants_shares = AsksForShares(*pod);
  const auto is_plugin_folder = [](const Value& volume) {
    return volume["hostPath"]["path"].text().find("/device-plugins") != std::string::npos;
  };
  resident.is_rival = key.name.find("nvidia") != std::string::npos &&
                      key.name.find("device-plugin") != std::string::npos &&
                      std::ranges::any_of((*pod)["spec"]["volumes"].items(), is_plugin_folder);
  if ((*pod)["spec"]["schedulerName"].text() == kBerth)
    resident.cards = ReadAllocation(*pod).value_or(Allocation{}).cards;
  resident.is_guest = resident.cards.empty();
}

void Residents::Recover(const std::vector<PodOnCards>& guests, const PodDevices& devices, const Keeper& keeper) {
  for (const PodOnCards& guest : guests) {
    if (Resident* pod = Find(guest.pod); pod != nullptr && pod->uid == guest.uid && pod->is_guest)
      pod->cards = guest.cards;
  }
  for (const auto& [id, containers] : devices) {
    Resident* pod = Find(id);
    if (pod == nullptr) continue;
    const bool is_unknown = pod->cards.empty();
    pod->tokens.clear();
    for (const auto& [container, by_resource] : containers) {
      for (const auto& [resource, tokens] : by_resource) {
        if (resource != kGpu && resource != kShareResource && !IsPartResource(resource)) continue;
        for (const std::string& token : tokens) {
          pod->tokens[resource].push_back(token);
          if (const auto held = is_unknown ? HoldingOfToken(token, resource, pod->spec.user, keeper) : std::nullopt)
            pod->cards.push_back(*held);
        }
      }
    }
  }
}

Resident* Residents::Find(const std::string& id) { return pods_.contains(id) ? &pods_.at(id) : nullptr; }

std::vector<Tenant> Residents::Tenants() const {
  std::vector<Tenant> tenants;
  for (const auto& [id, pod] : pods_) {
    if (pod.holds()) tenants.push_back({pod.uid, pod.cards});
  }
  for (const Tenant& arrival : expected_) {
    if (std::ranges::none_of(pods_, [&](const auto& entry) { return entry.second.uid == arrival.id; }))
      tenants.push_back(arrival);
  }
  return tenants;
}

std::string Residents::TenantOf(pid_t pid) const {
  std::string cgroups = ReadFile(fmt::format("/proc/{}/cgroup", pid)).value_or("");
  std::ranges::replace(cgroups, '_', '-');  // As systemd spells a uid.
  const auto pod = std::ranges::find_if(
      pods_, [&](const auto& entry) { return cgroups.find("pod" + entry.second.uid) != std::string::npos; });
  return pod == pods_.end() ? "" : pod->second.uid;
}

StringMap Residents::Expect(const Arrivals& arrivals, const std::set<std::string>& promised, const Node& node) {
  expected_.clear();
  Fleet fleet;
  Fill(fleet, node, Tenants());
  StringMap refusals;
  for (const auto& [ticket, arrival] : arrivals) {
    if (const Resident* come = Find(arrival.pod); come != nullptr && come->uid == arrival.uid) continue;
    if (std::string why = promised.contains(ticket) ? "" : WhyTaken(fleet, node, arrival.cards); !why.empty()) {
      refusals[ticket] = std::move(why);
      continue;
    }
    fleet.Book(PrintOf(fleet, node, arrival.cards), 1);
    expected_.push_back({arrival.uid, arrival.cards});
  }
  return refusals;
}

void Residents::ForgetServed() {
  for (auto& [id, pod] : pods_) pod.served.clear();
}

std::string Residents::FindRival() const {
  const auto rival =
      std::ranges::find_if(pods_, [](const auto& entry) { return entry.second.is_rival && !entry.second.ended; });
  return rival == pods_.end() ? "" : rival->first;
}

Status Residents::Seat(Resident& pod, const Node& node) {
  Placer placer(Packing::kFirstFit);
  if (!pod.cards.empty()) {
    std::vector<Tenant> started;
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
    // A new set-up that came after its bind waits for it.
    std::vector<HeldCard> cards = pod.cards;
    std::erase_if(cards, [&](const HeldCard& held) {
      const auto index = IndexOfCard(node, held);
      return index && !node.cards[*index].Takes(held.portion);
    });
    const std::string why = WhyTaken(placer.fleet, in_service, cards);
    return why.empty() ? Status() : Fail("{}", why);
  }
  if (pod.wants_shares) return Fail("only berth's scheduler gives out {}", kShareResource);
  Fill(placer.fleet, node, Tenants());
  Demand demand = Catalog().Resolve(pod.spec, "").demand;
  std::erase_if(demand.resources, [](const auto& entry) { return !IsPartResource(entry.first); });
  demand.rules = {};
  const SeatFinder finder(placer, demand);
  const auto seat = finder.Find();
  if (!seat) return Fail("the node has no free GPUs for it; two slots of one GPU do not count as two");
  pod.cards = finder.Allocate(node, *seat).cards;
  return {};
}

std::map<std::string, std::vector<PluginDevice>> Residents::DeviceLists(const Node& node) const {
  const std::vector<Tenant> tenants = Tenants();
  Fleet fleet;
  Fill(fleet, node, tenants);
  const NodeState& state = fleet.at(0);
  std::map<std::string, std::map<std::string, PluginDevice>> devices{{kGpu, {}}};
  std::set<std::string> faulty;
  for (int index = 0; index < std::ssize(node.cards); ++index) {
    const Card& card = node.cards[index];
    std::vector<HeldCard> offers = OffersOf(node, index);
    const auto free =
        std::ranges::stable_partition(offers, [&](const HeldCard& offer) { return IsHeldByName(offer, tenants); });
    MigCounts listed;
    for (auto offer = offers.begin(); offer != offers.end(); ++offer) {
      const int part = card.FindPart(offer->portion);
      if (part >= 0 && ++listed[offer->portion.profile] > card.parts[part].most) continue;
      const bool is_open =
          offer < free.begin() || (part < 0 ? (state.idle & CardBit(index)) != 0 : IsOpen(state, {index, part}, 0));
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
  // A kubelet that starts anew fails a pod whose token it is not offered.
  for (const auto& [id, pod] : pods_) {
    for (const auto& [resource, tokens] : pod.ended ? DevicesByResource{} : pod.tokens) {
      for (const std::string& token : tokens)
        devices[resource].try_emplace(token, token).first->second.healthy = !faulty.contains(token);
    }
  }
  std::map<std::string, std::vector<PluginDevice>> lists;
  for (auto& [resource, by_token] : devices) {
    std::vector<PluginDevice>& list = lists[resource];
    for (auto& [token, device] : by_token) list.push_back(std::move(device));
  }
  return lists;
}

}  // namespace berth
