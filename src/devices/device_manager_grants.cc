// The part of DeviceManager that says how a job reaches the cards that it holds.
#include <algorithm>

#include "devices/device_manager.h"
#include "devices/nvidia/device_files.h"

namespace berth::devices {

std::optional<HeldCard> DeviceManager::FindDevice(const std::string& uuid) const {
  for (int index = 0; index < std::ssize(node_.cards); ++index) {
    const Card& card = node_.cards[index];
    if (card.uuid == uuid) return HeldCard{index, uuid};
    for (const MigCard::Instance& instance : RecordOf(card).instances.list()) {
      if (instance.about.uuid == uuid)
        return HeldCard{index, card.uuid, {}, {"", instance.about.profile, instance.about.start}};
    }
  }
  return std::nullopt;
}

Node DeviceManager::NodeAsItIs() const {
  Node node = node_;
  for (int index = 0; index < std::ssize(node.cards) && IsCardListCurrent(); ++index) {
    if (machine_.mig(index).is_on()) node.cards[index].mig = MigMode::kFixed;
  }
  return node;
}

Result<bool> DeviceManager::WriteCdiSpec(const Strings& needed) {
  CdiSpec::Devices devices;
  for (int index = 0; index < std::ssize(node_.cards) && IsCardListCurrent(); ++index) {
    const Card& card = node_.cards[index];
    if (!card.fault.empty()) continue;
    if (!machine_.mig(index).is_on()) devices[card.uuid] = {card.minor};
    for (const auto& [about, handle, id, compute_id] : RecordOf(card).instances.list()) {
      if (!about.uuid.empty())
        devices[about.uuid] = {card.minor, fmt::format("{} {}", about.profile, about.start), id, compute_id};
    }
  }
  return cdi_.Update(devices, needed, kPatience);
}

Result<Grant> DeviceManager::GrantOf(const std::vector<HeldCard>& cards) const {
  Grant grant;
  if (!cards.empty() && !IsCardListCurrent()) return Fail("the driver is finding the cards anew");
  for (const HeldCard& held : cards) {
    const int index = BERTH_TRY(IndexOfCard(node_, held));
    const Card& card = node_.cards[index];
    if (const std::string& fault = card.FaultIn(held.portion); !fault.empty())
      return Fail("GPU {} has failed: {}", index, fault);
    const MigCard::Instance* instance = RecordOf(card).instances.Find(held.portion.profile, held.portion.start);
    const bool is_cut = held.portion.profile.empty() ? !machine_.mig(index).is_on() : instance != nullptr;
    if (!is_cut || mps_.ReplicasOf(card) != (held.portion.mps ? std::optional(held.portion.replicas) : std::nullopt))
      return Fail("GPU {} is not ready: {}", index,
                  !card.withheld.empty()                      ? card.withheld
                  : held.portion.mps && !node_.no_mps.empty() ? node_.no_mps
                                                              : "its set-up is changing");
    grant.devices.push_back(instance != nullptr ? instance->about.uuid : card.uuid);
    grant.device_files.push_back(fmt::format("/dev/nvidia{}", card.minor));
    for (const MigCapability& capability :
         instance != nullptr ? ReadMigCapabilities(files_) : std::vector<MigCapability>{}) {
      if (capability.IsOfInstance(card.minor, instance->id, instance->compute_id))
        grant.device_files.push_back(capability.path());
    }
    AddShareVariables(card, held, grant);
    if (!held.portion.mps) continue;
    grant.mps_pipes = mps_.PipesOf(card);
    grant.mps_shared_memory = mps_.SharedMemoryOf(card);
  }
  return grant;
}

Result<bool> DeviceManager::IsReady(const std::vector<HeldCard>& cards, bool needs_cdi) {
  for (const HeldCard& held : cards) {
    const std::string& failure = RecordOf({.uuid = held.uuid}).failure.message;
    if (held.portion.mps && !failure.empty()) return Fail("GPU {} is not ready: {}", held.index, failure);
  }
  const Result<Grant> grant = GrantOf(cards);
  if (grant) return needs_cdi && !cards.empty() ? WriteCdiSpec(grant->devices) : true;
  const auto may_become_ready = [&](const HeldCard& held) {
    const auto index = IndexOfCard(node_, held);
    return index && node_.cards[*index].FaultIn(held.portion).empty() &&
           RecordOf(node_.cards[*index]).failure.message.empty();
  };
  if (is_working() && std::ranges::all_of(cards, may_become_ready)) return false;
  return tl::unexpected(grant.error());
}

std::vector<dev_t> DeviceManager::OthersDevices(const std::vector<HeldCard>& cards) const {
  std::set<int> minors;
  for (const Card& card : node_.cards) {
    // A card that was lost before berth started has no known minor number. The driver assigns them from 0.
    for (int guess = 0; card.minor < 0 && guess < std::ssize(node_.cards); ++guess) minors.insert(guess);
    if (card.minor >= 0) minors.insert(card.minor);
  }
  const bool has_instance =
      std::ranges::any_of(cards, [](const HeldCard& held) { return !held.portion.profile.empty(); });
  const std::vector<MigCapability> capabilities =
      has_instance ? ReadMigCapabilities(files_) : std::vector<MigCapability>{};
  std::vector<dev_t> devices;
  for (const Card& card : node_.cards) {
    const std::vector<HeldCard> held = HeldOn(card, {{"", cards}});
    if (held.empty()) continue;
    minors.erase(card.minor);
    for (const MigCapability& capability : capabilities) {
      const auto needs_it = [&](const HeldCard& each) {
        const MigCard::Instance* own = RecordOf(card).instances.Find(each.portion.profile, each.portion.start);
        return own != nullptr && capability.IsOfInstance(card.minor, own->id, own->compute_id);
      };
      if (capability.IsOfCard(card.minor) && std::ranges::none_of(held, needs_it)) devices.push_back(capability.device);
    }
  }
  std::ranges::transform(minors, std::back_inserter(devices), DeviceOfCard);
  return devices;
}

}  // namespace berth::devices
