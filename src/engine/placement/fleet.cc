#include "engine/placement/fleet.h"

#include <algorithm>
#include <cassert>

#include "engine/lookup.h"
#include "engine/placement/parts.h"
#include "model/fabric.h"

namespace berth::engine {
namespace {

Total& FreeSlot(NodeState& state, ResourceId resource) {
  if (state.free.size() <= resource) state.free.resize(resource + 1);
  return state.free[resource];
}

int PartOf(const Card& card, const Portion& held) {
  return !card.Takes(held) ? CardFootprint::kMisfit : held.is_part() ? card.FindPart(held) : CardFootprint::kPlain;
}

void BookSharing(NodeState& state, const CardFootprint& print, int sign) {
  state.sharing.resize(state.cards.size());
  CardSharing& sharing = state.sharing[print.card];
  sharing.users += print.user * sign;
  sharing.suspects += print.suspect != 0 ? sign : 0;
  sharing.suspect_sum += print.suspect * sign;
  if (print.part >= 0) sharing.holders[print.part] += sign;
  if (print.part == CardFootprint::kMisfit) sharing.misfits += sign;
  state.changing = sharing.misfits > 0 ? state.changing | CardBit(print.card) : state.changing & ~CardBit(print.card);
}

void NoteParts(NodeState& state, int card) {
  const std::vector<CardPart>& parts = state.node->cards[card].parts;
  state.parted |= CardBit(card);
  state.sharing.resize(state.cards.size());
  state.sharing[card].holders.resize(parts.size());
  const Sharing& rules = state.node->sharing;
  if (const Slices failed = state.node->cards[card].failed_slices; failed != 0)
    state.hardware = Mix(state.hardware, failed);
  state.hardware =
      Mix(Mix(state.hardware, ~card), (rules.only_one ? 1 : 0) + (rules.packed ? 2 : 0) + (rules.mps ? 4 : 0));
  for (const CardPart& part : parts) {
    state.offers_parts_as_gpus |= part.portion.resource == kGpu;
    state.hardware =
        Mix(Mix(Mix(state.hardware, StableHash(part.portion.resource + part.portion.profile)), part.slices),
            part.portion.replicas);
  }
}

void Classify(NodeState& state, int card) {
  state.idle &= ~CardBit(card);
  state.opened &= ~CardBit(card);
  if ((state.usable & ~(state.parted | state.changing) & CardBit(card)) == 0) return;
  if (state.cards[card].holders == 0) {
    state.idle |= CardBit(card);
  } else if (state.FreeBytes(card) > 0) {
    state.opened |= CardBit(card);
  }
}

}  // namespace

void Fleet::Set(std::shared_ptr<const Node> node) {
  assert(node->cards.size() <= kMaxCards && node->gpu_topology.cards() == std::ssize(node->cards));
  NodeState state{.node = std::move(node)};
  FreeSlot(state, kPodsId) = kSaturated;  // A node without a pod limit takes any number of pods.
  for (const auto& [resource, amount] : state.node->allocatable) FreeSlot(state, IdOf(resource)) = amount;
  state.has_gpus = !state.node->cards.empty() || MilliGpusIn(state.node->allocatable) > 0;
  auto& [chooser, number] = ChooserFor(state.node->gpu_topology);
  state.chooser = &chooser;
  state.hardware = Mix(number, (state.has_gpus ? 1 << 30 : 0) + (state.node->no_mps.empty() ? 0 : 1));
  state.cards.resize(state.node->cards.size());
  for (int card = 0; card < std::ssize(state.cards); ++card) {
    state.cards[card].memory = state.node->cards[card].memory;
    if (state.node->cards[card].usable()) state.usable |= CardBit(card);
    if (!state.node->cards[card].plain()) NoteParts(state, card);
    Classify(state, card);
    state.hardware = Mix(state.hardware, state.node->cards[card].memory.value);
    if (const std::string& product = state.node->cards[card].product; product != state.node->cards.front().product)
      state.hardware = Mix(state.hardware, StableHash(product));
  }

  const auto [entry, is_new] = ids_.emplace(state.node->name, id_count());
  if (is_new && !unused_ids_.empty()) entry->second = unused_ids_.extract(unused_ids_.begin()).value();
  if (entry->second == id_count()) nodes_.emplace_back();
  nodes_with_issues_.erase(entry->second);
  tainted_.erase(entry->second);
  if (state.parted != 0 || CardCount(state.usable) < std::ssize(state.cards) || !state.node->no_mps.empty() ||
      !state.node->refusal.empty() || !state.node->departure.empty())
    nodes_with_issues_.insert(entry->second);
  if (!state.node->taints.empty() || !state.node->departure.empty() || state.node->labels.contains(kFabricLabel) ||
      state.node->maintenance.from != kFarFuture)
    tainted_.insert(entry->second);
  CountInFabric(nodes_[entry->second], -1);
  CountInFabric(state, 1);
  nodes_[entry->second] = std::move(state);
  SetUpDevices(entry->second);
  ++version_;
}

std::pair<CardChooser, std::uint64_t>& Fleet::ChooserFor(const GpuTopology& gpu_topology) {
  return choosers_.try_emplace(gpu_topology, CardChooser(gpu_topology), choosers_.size()).first->second;
}

void Fleet::CountInFabric(const NodeState& state, int sign) {
  if (!state.has_gpus) return;
  const std::string fabric(RdmaFabricOf(state.node->labels));
  nodes_by_fabric_[fabric] += sign;
  if (nodes_by_fabric_[fabric] == 0) nodes_by_fabric_.erase(fabric);
}

void Fleet::CopyNode(std::shared_ptr<const Node> node, const Fleet& other, NodeId there) {
  const std::string name = node->name;
  Set(std::move(node));
  NodeState& state = nodes_[IdOfNode(name)];
  const NodeState& model = other.at(there);
  for (const auto& [resource, id] : other.resource_ids_) FreeSlot(state, IdOf(resource)) = model.Free(id);
  std::tie(state.cards, state.sharing, state.changing, state.idle, state.opened) =
      std::tie(model.cards, model.sharing, model.changing, model.idle, model.opened);
  CardChooser* own_chooser = state.devices.chooser;
  state.devices = model.devices;
  state.devices.chooser = own_chooser;
  for (DeviceState::Counted& counted : state.devices.counted) counted.id = IdOf(counted.resource);
}

void Fleet::Remove(const std::string& name) {
  const auto removed = ids_.extract(name);
  if (removed.empty()) return;
  CountInFabric(nodes_[removed.mapped()], -1);
  nodes_[removed.mapped()] = {};
  unused_ids_.insert(removed.mapped());
  nodes_with_issues_.erase(removed.mapped());
  tainted_.erase(removed.mapped());
  network_nodes_.erase(removed.mapped());
  ++version_;
}

std::vector<const NodeState*> Fleet::nodes() const {
  std::vector<const NodeState*> present;
  for (const NodeState& state : nodes_) {
    if (state.node) present.push_back(&state);
  }
  return present;
}

NodeId Fleet::IdOfNode(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? kNoNode : found->second;
}

const NodeState* Fleet::Find(const std::string& name) const {
  const NodeId id = IdOfNode(name);
  return id == kNoNode ? nullptr : &nodes_[id];
}

ResourceId Fleet::IdOf(const std::string& resource) {
  return resource_ids_.try_emplace(resource, resource_ids_.size()).first->second;
}

Footprint Fleet::FootprintOf(const Allocation& allocation) {
  Footprint footprint{.node = IdOfNode(allocation.node), .claims = allocation.claims};
  if (!footprint.claims.empty()) footprint.queue = QueueKeyOf(allocation.queue);
  if (footprint.node == kNoNode) return footprint;
  for (const auto& [resource, amount] : allocation.resources) footprint.amounts.emplace_back(IdOf(resource), amount);
  const std::vector<Card>& cards = nodes_[footprint.node].node->cards;
  for (const HeldCard& held : allocation.cards) {
    const auto card = std::ranges::find(cards, held.uuid, &Card::uuid);
    if (card == cards.end()) continue;
    footprint.cards.push_back({static_cast<int>(card - cards.begin()), PartOf(*card, held.portion),
                               held.share.value > 0 ? held.share : card->memory, held.user, held.suspect});
  }
  return footprint;
}

void Fleet::BookCard(NodeId node, const CardFootprint& print, int sign) {
  NodeState& state = nodes_[node];
  state.cards[print.card].booked_bytes += Total{print.bytes.value} * sign;
  state.cards[print.card].holders += sign;
  if (print.part != CardFootprint::kPlain || print.user != 0 || print.suspect != 0) {
    BookSharing(state, print, sign);
    nodes_with_issues_.insert(node);
  }
  Classify(state, print.card);
}

void Fleet::Book(const Footprint& footprint, int sign) {
  if (!footprint.claims.empty()) BookClaims(footprint, sign);
  if (footprint.node == kNoNode) return;
  NodeState& state = nodes_[footprint.node];
  for (const auto& [resource, amount] : footprint.amounts) FreeSlot(state, resource) -= Total{amount} * sign;
  for (const CardFootprint& print : footprint.cards) BookCard(footprint.node, print, sign);
  NoteChange(footprint.node);
}

bool Fleet::HasGpusInUse(const NodeState& state) const {
  if (!state.cards.empty()) return std::ranges::any_of(state.cards, &CardState::holders);
  return std::ranges::any_of(state.node->allocatable, [&](const auto& entry) {
    return IsGpuResource(entry.first) && state.Free(resource_ids_.at(entry.first)) < entry.second;
  });
}

bool Fleet::HasRoom(const Footprint& footprint) const {
  if (footprint.node == kNoNode) return false;
  const NodeState& state = nodes_[footprint.node];
  const auto is_free = [&](const auto& amount) { return amount.second <= state.Free(amount.first); };
  const auto has_room = [&](const CardFootprint& print) {
    if (!state.AdmitsSuspect(print.card, print.suspect)) return false;
    if (print.part >= 0) return IsOpen(state, {print.card, print.part}, print.user);
    return print.part == CardFootprint::kPlain && ((state.idle | state.opened) & CardBit(print.card)) != 0 &&
           print.bytes.value <= state.FreeBytes(print.card) && state.Admits(print.card, print.user);
  };
  return std::ranges::all_of(footprint.amounts, is_free) && std::ranges::all_of(footprint.cards, has_room) &&
         HasRoomForClaims(footprint.node, footprint.claims);
}

}  // namespace berth::engine
