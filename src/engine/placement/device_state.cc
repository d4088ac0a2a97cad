// DeviceState, and how a Fleet books claims.
#include "engine/placement/device_state.h"

#include <algorithm>

#include "engine/lookup.h"
#include "engine/placement/fleet.h"

namespace berth::engine {
namespace {

// Whether a count that has just changed by `sign` has left zero, or reached it.
bool HasCrossedZero(int count, int sign) { return count == (sign > 0 ? 1 : 0); }

}  // namespace

void DeviceState::Book(const DeviceSet& set, int device, const HeldDevice& held, int sign) {
  if (held.admin_access) return;
  const NodeDevice& listed = set.devices[device];
  holders[device] += sign;
  if (!listed.device->is_shared || HasCrossedZero(holders[device], sign)) {
    for (const auto& [counter, amount] : listed.counters) free[counter] -= Total{amount} * sign;
  }
  if (!listed.device->is_shared) return;
  // A claim that was allocated before the device was shared has all of it.
  for (int place = listed.first_capacity; const auto& [key, capacity] : listed.device->capacity)
    free[place++] -= Total{held.consumed.empty() ? capacity.amount : AmountOf(held.consumed, capacity.name)} * sign;
}

bool DeviceState::IsOverCommitted(const DeviceSet& set, int device) const {
  const NodeDevice& listed = set.devices[device];
  if (std::ranges::any_of(listed.counters, [&](const auto& counter) { return free[counter.first] < 0; })) return true;
  if (!listed.device->is_shared) return holders[device] > 1;
  const auto first = free.begin() + listed.first_capacity;
  return std::any_of(first, first + std::ssize(listed.device->capacity), [](Total left) { return left < 0; });
}

bool DeviceState::IsByClaims(size_t resource) const {
  return std::ranges::any_of(counted, [&](const Counted& each) { return each.id == resource && each.by_claims; });
}

bool IsTakenByPlugin(const NodeState& state, const NodeDevice& device) {
  if (device.nano_gpus == 0) return false;
  if (!state.cards.empty() && device.gpu >= 0)
    return state.cards[device.gpu].holders > (state.devices.on_gpu[device.gpu] > 0 ? 1 : 0);
  return std::ranges::any_of(state.devices.counted, [&](const DeviceState::Counted& each) {
    return IsGpuResource(each.resource) && state.Free(each.id) + each.taken < each.allocatable;
  });
}

void Fleet::SetUpDevices(NodeId id) {
  NodeState& state = nodes_[id];
  network_nodes_.erase(id);
  if (!state.node->devices) return;
  const DeviceSet& set = *state.node->devices;
  DeviceState& devices = state.devices;
  devices.holders.resize(set.devices.size());
  devices.free.assign(set.amounts.begin(), set.amounts.end());
  devices.on_gpu.resize(set.gpus.size());
  devices.chooser = &ChooserFor(set.links).first;
  Resources offered = state.cards.empty() ? state.node->allocatable : Resources{};
  std::erase_if(offered, [](const auto& entry) { return !IsGpuResource(entry.first); });
  for (const auto& [resource, request] : set.resources) offered.emplace(resource, 0);
  for (const auto& [resource, amount] : offered)
    devices.counted.push_back({resource, IdOf(resource), amount, set.resources.contains(resource)});
  state.hardware = Mix(state.hardware, set.hash);
  if (set.has_parts) nodes_with_issues_.insert(id);
  if (std::ranges::all_of(set.devices, &NodeDevice::is_local)) return;
  network_nodes_.insert(id);
  for (const auto& [name, uses] : claims_) {
    for (const ClaimUse& use : uses) {
      for (const HeldDevice& held : use.claim.devices) BookIfNetworked(id, held, 1);
    }
  }
}

void Fleet::BookIfNetworked(NodeId node, const HeldDevice& held, int sign) {
  const DeviceSet& set = *nodes_[node].node->devices;
  if (const int device = set.Find(held.id); device >= 0 && !set.devices[device].is_local)
    BookDevice(node, device, held, sign);
}

void Fleet::BookDevice(NodeId node, int device, const HeldDevice& held, int sign) {
  NodeState& state = nodes_[node];
  DeviceState& devices = state.devices;
  const NodeDevice& listed = state.node->devices->devices[device];
  devices.Book(*state.node->devices, device, held, sign);
  NoteChange(node);
  if (held.admin_access || listed.nano_gpus == 0) return;
  if (listed.gpu >= 0) devices.on_gpu[listed.gpu] += sign;
  if (listed.gpu >= 0 && HasCrossedZero(devices.on_gpu[listed.gpu], sign) && !state.cards.empty()) {
    const Card& card = state.node->cards[listed.gpu];
    BookCard(node, {listed.gpu, card.plain() ? CardFootprint::kPlain : CardFootprint::kMisfit, card.memory}, sign);
  }
  const bool is_only_one = HasCrossedZero(devices.on_gpus += sign, sign);
  for (DeviceState::Counted& each : devices.counted) {
    const bool is_own = each.by_claims && listed.is_reachable && each.resource == GpuResourceOfDriver(held.id.driver);
    const Total amount = is_own                           ? held.nano_gpus / (kNanoPerGpu / kMilli)
                         : is_only_one && !each.by_claims ? each.allocatable
                                                          : 0;
    each.taken += amount * sign;
    state.free.resize(std::max(state.free.size(), each.id + 1));
    state.free[each.id] -= amount * sign;
  }
}

void Fleet::BookDevices(NodeId node, const HeldClaim& claim, int sign) {
  const DeviceSet* set = node != kNoNode && nodes_[node].node->devices ? &*nodes_[node].node->devices : nullptr;
  for (const HeldDevice& held : claim.devices) {
    if (const int device = set != nullptr ? set->Find(held.id) : -1; device >= 0 && set->devices[device].is_local) {
      BookDevice(node, device, held, sign);
      continue;
    }
    for (const NodeId other : network_nodes_) BookIfNetworked(other, held, sign);
  }
}

void Fleet::BookClaims(const Footprint& footprint, int sign) {
  for (const HeldClaim& claim : footprint.claims) {
    if (claim.name.empty()) {
      BookDevices(footprint.node, claim, sign);
      continue;
    }
    std::vector<ClaimUse>& uses = claims_[claim.name];
    auto use = std::ranges::find_if(uses, [&](const ClaimUse& each) { return each.claim.HasDevicesOf(claim); });
    if (use == uses.end()) use = uses.insert(use, {claim});
    const std::pair holder(footprint.node, footprint.queue);
    if (sign > 0) {
      if (use->holders.empty()) BookDevices(footprint.node, use->claim, 1);
      use->holders.push_back(holder);
      continue;
    }
    use->holders.erase(std::ranges::find(use->holders, holder));
    if (!use->holders.empty()) continue;
    BookDevices(footprint.node, use->claim, -1);
    uses.erase(use);
    if (uses.empty()) claims_.erase(claim.name);
  }
}

std::span<const ClaimUse> Fleet::UsesOf(const std::string& claim) const {
  const auto found = claims_.find(claim);
  return found == claims_.end() ? std::span<const ClaimUse>() : found->second;
}

bool Fleet::HasRoomForClaims(NodeId node, const std::vector<HeldClaim>& claims) const {
  const NodeState& state = nodes_[node];
  if (claims.empty() || !state.node->devices) return true;
  const DeviceSet& set = *state.node->devices;
  DeviceState after = state.devices;
  for (const HeldClaim& claim : claims) {
    const auto uses = UsesOf(claim.name);
    if (std::ranges::any_of(uses, [&](const ClaimUse& use) { return !use.claim.HasDevicesOf(claim); })) return false;
    for (const HeldDevice& held : claim.devices) {
      const int device = held.admin_access ? -1 : set.Find(held.id);
      if (device < 0) continue;
      if (uses.empty()) after.Book(set, device, held, 1);
      if (after.IsOverCommitted(set, device) || IsTakenByPlugin(state, set.devices[device])) return false;
    }
  }
  return true;
}

}  // namespace berth::engine
