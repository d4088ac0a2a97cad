#include "engine/placement/device_choice.h"

#include <algorithm>
#include <set>

#include "engine/lookup.h"
#include "model/gpu_names.h"

namespace berth::engine {
namespace {

constexpr std::int64_t kMaxDeviceTries = 20'000;

struct DeviceCandidate {
  int device = 0;
  HeldDevice held;
};

// One alternative of a request, on this node.
struct DeviceOption {
  const DeviceRequest* request = nullptr;
  size_t need = 0;
  std::int64_t count = 0;
  std::vector<DeviceCandidate> candidates;
};

bool IsWholeGpu(const NodeDevice& device) {
  return device.gpu >= 0 && device.nano_gpus == kNanoPerGpu && !device.device->is_shared;
}

class DeviceSearch {
 public:
  DeviceSearch(const NodeState& state, std::span<const ClaimNeed> needs, const DeviceTerms& terms)
      : state_(state), set_(*state.node->devices), needs_(needs), terms_(terms), use_(state.devices) {}

  // Marks the devices of a claim that is allocated, but that no pod holds in the fleet.
  void Reserve(const HeldClaim& claim) {
    for (const HeldDevice& held : claim.devices) {
      if (const int device = set_.Find(held.id); device >= 0) use_.Book(set_, device, held, 1);
    }
  }

  // Adds the devices of the `open` needs to their claims in `choice`.
  bool Run(const std::vector<size_t>& open, DeviceChoice& choice) {
    for (const size_t need : open) {
      for (const std::vector<DeviceRequest>& alternatives : needs_[need].spec->requests) {
        std::vector<DeviceOption>& options = options_.emplace_back();
        for (const DeviceRequest& request : alternatives) options.push_back(OptionOf(request, need));
        if (std::ranges::none_of(options, IsPossible)) return false;
      }
    }
    for (const NodeDevice& listed : set_.devices) roots_.emplace_back(listed.device->Text(kPcieRootAttribute));
    if (!ChooseAlternatives()) return false;
    Conclude(choice);
    return true;
  }

 private:
  struct Pick {
    const DeviceOption* option;
    const DeviceCandidate* candidate;
  };

  static bool IsPossible(const DeviceOption& option) {
    return option.count > 0 && option.count <= std::ssize(option.candidates);
  }

  [[nodiscard]] bool IsWanted(const NodeDevice& device) const {
    if (device.nano_gpus == 0) return true;
    if (device.gpu < 0) return terms_.taken == 0;
    const auto is_its_model = [&](const std::string& model) {
      return IsGpuModel(model, set_.gpus[device.gpu].product);
    };
    return (terms_.taken & CardBit(device.gpu)) == 0 &&
           (terms_.models == nullptr || terms_.models->empty() || std::ranges::any_of(*terms_.models, is_its_model));
  }

  [[nodiscard]] DeviceOption OptionOf(const DeviceRequest& request, size_t need) const {
    const bool wants_all = request.count == DeviceRequest::kAll;
    DeviceOption option{&request, need, wants_all ? 0 : request.count};
    for (int device = 0; device < std::ssize(set_.devices) && !(wants_all && set_.has_incomplete_pool); ++device) {
      const NodeDevice& listed = set_.devices[device];
      const bool is_held = use_.holders[device] > 0 && !listed.device->is_shared && !request.admin_access;
      if (is_held && !wants_all) continue;
      const DeviceObstacle obstacle = FindObstacle(state_, request, device);
      option.count += wants_all && obstacle > DeviceObstacle::kCapacity ? 1 : 0;
      if (obstacle != DeviceObstacle::kNone || (!request.admin_access && !IsWanted(listed))) continue;
      option.candidates.push_back({device, HoldDevice(request, listed, *request.ConsumedOf(*listed.device))});
    }
    return option;
  }

  // Tries the alternatives in order. A choice is dropped as soon as the requests up to it cannot be met.
  bool ChooseAlternatives() {
    if (chosen_.size() == options_.size()) return Solve();
    const std::vector<DeviceOption>& options = options_[chosen_.size()];
    for (const DeviceOption& option : options) {
      if (!IsPossible(option) || tries_ > kMaxDeviceTries) continue;
      chosen_.push_back(&option);
      const bool is_viable = options.size() == 1 || chosen_.size() == options_.size() || Solve();
      while (!picks_.empty()) Undo();
      if (is_viable && ChooseAlternatives()) return true;
      chosen_.pop_back();
    }
    return false;
  }

  bool Solve() {
    tries_ += std::ssize(set_.devices) / 4;
    std::vector<std::int64_t> of_need(needs_.size());
    std::vector<bool> is_exclusive(set_.devices.size());
    std::int64_t exclusive = 0;
    CardSet whole = 0;
    std::int64_t cards = 0;
    for (const DeviceOption* option : chosen_) {
      of_need[option->need] += option->count;
      if (of_need[option->need] > kMaxDevicesOfClaim) return false;
      if (option->request->admin_access) continue;
      bool may_share = false;
      CardSet own = 0;
      for (const DeviceCandidate& candidate : option->candidates) {
        const NodeDevice& listed = set_.devices[candidate.device];
        is_exclusive[candidate.device] = true;
        may_share |= listed.device->is_shared;
        own |= IsWholeGpu(listed) ? CardBit(listed.gpu) : 0;
      }
      exclusive += may_share ? 0 : option->count;
      cards += CardCount(own) >= option->count ? option->count : 0;
      whole |= own;
    }
    if (std::ranges::count(is_exclusive, true) < exclusive || !HasDistinctValues()) return false;
    largest_first_ = chosen_;
    std::ranges::stable_sort(largest_first_, std::greater(),
                             [](const DeviceOption* option) { return option->candidates.front().held.nano_gpus; });
    signatures_.assign(set_.devices.size(), 0);
    best_ = cards > 0 ? state_.devices.chooser->Choose(whole, static_cast<int>(cards), terms_.link, terms_.networked)
                      : std::nullopt;
    return Fill(0);
  }

  // Whether each distinctAttribute has as many values as it has devices to tell apart.
  [[nodiscard]] bool HasDistinctValues() const {
    for (const ClaimNeed& need : needs_) {
      for (size_t i = 0; need.spec && i < need.spec->constraints.size(); ++i) {
        const DeviceConstraint& constraint = need.spec->constraints[i];
        std::set<std::pair<DeviceAttribute::Type, std::string_view>> values;
        std::int64_t wanted = 0;
        for (const DeviceOption* option : chosen_) {
          if (!constraint.is_distinct || &needs_[option->need] != &need || !constraint.Covers(*option->request))
            continue;
          wanted += option->count;
          for (const DeviceCandidate& candidate : option->candidates) {
            const auto& attributes = set_.devices[candidate.device].device->attributes;
            if (const auto value = attributes.find(constraint.attribute); value != attributes.end())
              values.emplace(value->second.type, value->second.text);
          }
        }
        if (std::ssize(values) < wanted) return false;
      }
    }
    return true;
  }

  std::uint64_t SignatureOf(int device) {
    if (signatures_[device] == 0) signatures_[device] = ComputeSignature(device);
    return signatures_[device];
  }

  // Devices with one signature can stand in for each other, so one of them is tried for all.
  [[nodiscard]] std::uint64_t ComputeSignature(int device) const {
    const NodeDevice& listed = set_.devices[device];
    std::uint64_t signature = Mix(listed.nano_gpus, terms_.link == Link::kSystem ? 0 : listed.gpu + 1);
    for (const auto& [counter, amount] : listed.counters) signature = Mix(Mix(signature, counter), amount);
    for (const DeviceOption* option : chosen_) {
      if (listed.device->is_shared || option->request->admin_access) return Mix(1, ~device);
      signature = Mix(signature, std::ranges::count(option->candidates, device, &DeviceCandidate::device));
      for (const DeviceConstraint& constraint : needs_[option->need].spec->constraints) {
        const auto value = listed.device->attributes.find(constraint.attribute);
        if (value == listed.device->attributes.end()) continue;
        signature =
            Mix(signature, StableHash(value->first + "=" + value->second.text) + static_cast<int>(value->second.type));
      }
    }
    return signature;
  }

  [[nodiscard]] std::vector<const DeviceCandidate*> InOrder(const DeviceOption& option) const {
    const auto root_of = [&](int device) -> std::string_view { return roots_[device]; };
    std::map<std::string_view, std::int64_t> free_under;
    for (const DeviceCandidate& candidate : option.candidates) ++free_under[root_of(candidate.device)];
    std::vector<
        std::pair<std::tuple<bool, bool, bool, bool, bool, std::int64_t, std::string_view>, const DeviceCandidate*>>
        ranked;
    for (const DeviceCandidate& candidate : option.candidates) {
      const NodeDevice& listed = set_.devices[candidate.device];
      const std::string_view root = root_of(candidate.device);
      const auto is_on_its_gpu = [&](const Pick& pick) {
        return set_.devices[pick.candidate->device].gpu == listed.gpu;
      };
      const auto is_beside = [&](const Pick& pick) { return root_of(pick.candidate->device) == root; };
      const bool is_open =
          listed.gpu >= 0 && (use_.on_gpu[listed.gpu] > 0 || std::ranges::any_of(picks_, is_on_its_gpu));
      ranked.push_back(
          {{!best_ || listed.gpu < 0 || (best_->cards & CardBit(listed.gpu)) == 0, use_.holders[candidate.device] == 0,
            !is_open, std::ranges::none_of(picks_, is_beside), free_under[root] < option.count, free_under[root], root},
           &candidate});
    }
    std::ranges::sort(ranked);
    std::vector<const DeviceCandidate*> order;
    order.reserve(ranked.size());
    for (const auto& [rank, candidate] : ranked) order.push_back(candidate);
    return order;
  }

  bool Fill(size_t request) {
    if (request == chosen_.size())
      return terms_.link == Link::kSystem || CardCount(PickedGpus()) < 2 || set_.links.Joins(PickedGpus(), terms_.link);
    const std::vector<const DeviceCandidate*> order = InOrder(*largest_first_[request]);
    tries_ += std::ssize(order) * (1 + std::ssize(picks_) / 4) / 4;
    return FillFrom(request, order, largest_first_[request]->count);
  }

  bool FillFrom(size_t request, std::span<const DeviceCandidate* const> left, std::int64_t missing) {
    if (missing == 0) return Fill(request + 1);
    std::vector<std::uint64_t> failed;
    for (; std::ssize(left) >= missing && tries_ <= kMaxDeviceTries; left = left.subspan(1)) {
      const Pick pick{largest_first_[request], left.front()};
      if (!Allows(pick) || (!failed.empty() && std::ranges::count(failed, SignatureOf(pick.candidate->device)) > 0))
        continue;
      ++tries_;
      const bool fits = Take(pick);
      if (fits && FillFrom(request, left.subspan(1), missing - 1)) return true;
      Undo();
      if (fits) failed.push_back(SignatureOf(pick.candidate->device));
    }
    return false;
  }

  // Whether the device agrees with the others of its claim.
  [[nodiscard]] bool Allows(const Pick& pick) const {
    const Device& device = *set_.devices[pick.candidate->device].device;
    const auto is_of_claim = [&](const Pick& other) { return other.option->need == pick.option->need; };
    const auto is_twice = [&](const Pick& other) {
      return is_of_claim(other) && other.candidate->device == pick.candidate->device;
    };
    if (!device.is_shared && std::ranges::any_of(picks_, is_twice)) return false;
    for (const DeviceConstraint& constraint : needs_[pick.option->need].spec->constraints) {
      if (!constraint.Covers(*pick.option->request)) continue;
      const auto value = device.attributes.find(constraint.attribute);
      if (value == device.attributes.end()) return false;
      for (const Pick& other : picks_) {
        if (!is_of_claim(other) || !constraint.Covers(*other.option->request)) continue;
        const DeviceAttribute& theirs =
            set_.devices[other.candidate->device].device->attributes.at(constraint.attribute);
        if ((theirs == value->second) == constraint.is_distinct) return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::int64_t CostOf(const Pick& pick) const {
    const HeldDevice& held = pick.candidate->held;
    return held.resource == kGpu && needs_[pick.option->need].claim.name.empty() ? held.charge : 0;
  }

  // Returns whether there was room for it.
  bool Take(const Pick& pick) {
    picks_.push_back(pick);
    use_.Book(set_, pick.candidate->device, pick.candidate->held, 1);
    cost_ += CostOf(pick);
    return cost_ <= terms_.budget &&
           (pick.candidate->held.admin_access || !use_.IsOverCommitted(set_, pick.candidate->device));
  }

  void Undo() {
    use_.Book(set_, picks_.back().candidate->device, picks_.back().candidate->held, -1);
    cost_ -= CostOf(picks_.back());
    picks_.pop_back();
  }

  [[nodiscard]] CardSet PickedGpus() const {
    CardSet gpus = 0;
    for (const auto& [option, candidate] : picks_) {
      const int gpu = set_.devices[candidate->device].gpu;
      gpus |= gpu >= 0 && !candidate->held.admin_access ? CardBit(gpu) : 0;
    }
    return gpus;
  }

  void Conclude(DeviceChoice& choice) const {
    for (const auto& [option, candidate] : picks_) {
      const NodeDevice& listed = set_.devices[candidate->device];
      HeldDevice& held = choice.claims[option->need].devices.emplace_back(candidate->held);
      if (held.admin_access) continue;
      if (listed.gpu >= 0 && held.nano_gpus > 0) held.gpu_uuid = set_.gpus[listed.gpu].uuid;
      choice.has_parts |= listed.device->is_shared || (listed.gpu >= 0 && !IsWholeGpu(listed));
      choice.opened +=
          listed.gpu < 0 && listed.device->is_shared && state_.devices.holders[candidate->device] == 0 ? 1 : 0;
    }
    const CardSet gpus = PickedGpus();
    for (const int gpu : CardIndexes(gpus)) choice.opened += state_.devices.on_gpu[gpu] == 0 ? 1 : 0;
    if (gpus != 0)
      choice.gpus = best_ && best_->cards == gpus
                        ? *best_
                        : *state_.devices.chooser->Choose(gpus, CardCount(gpus), Link::kSystem);
    // The earlier request weighs more. Only the first four that have alternatives are told apart.
    constexpr int kMaxAlternatives = 8;
    for (int weight = kMaxAlternativeRank, i = 0; i < std::ssize(chosen_); ++i) {
      if (options_[i].size() == 1) continue;
      weight /= kMaxAlternatives;
      choice.alternatives += weight * static_cast<int>(chosen_[i] - options_[i].data());
    }
  }

  const NodeState& state_;
  const DeviceSet& set_;
  std::span<const ClaimNeed> needs_;
  const DeviceTerms& terms_;
  DeviceState use_;
  std::vector<std::vector<DeviceOption>> options_;  // By request, over all the open needs.
  std::vector<const DeviceOption*> chosen_;
  std::vector<const DeviceOption*> largest_first_;  // `chosen_`, in the order in which they get devices.
  std::vector<std::string_view> roots_;             // By device, as is `signatures_`.
  std::vector<std::uint64_t> signatures_;           // 0 until it is needed.
  std::vector<Pick> picks_;
  std::optional<CardChoice> best_;
  Total cost_ = 0;
  std::int64_t tries_ = 0;
};

// Whether a pod on this node could use the devices that other pods hold.
bool CanJoin(const NodeState& state, NodeId node, const ClaimUse& use) {
  return std::ranges::all_of(use.claim.devices, [&](const HeldDevice& held) {
    const int device = state.node->devices ? state.node->devices->Find(held.id) : -1;
    if (device < 0) return false;
    const NodeDevice& listed = state.node->devices->devices[device];
    return listed.is_local ? use.holders.front().first == node : listed.is_reachable;
  });
}

}  // namespace

DeviceObstacle FindObstacle(const NodeState& state, const DeviceRequest& request, int device) {
  const DeviceSet& set = *state.node->devices;
  const NodeDevice& listed = set.devices[device];
  const size_t failing = listed.is_reachable ? request.FindFailingSelector(*listed.device) : 0;
  if (!listed.is_reachable || failing < request.class_selectors) return DeviceObstacle::kClass;
  if (failing < request.selectors.size()) return DeviceObstacle::kSelector;
  const auto consumed = request.ConsumedOf(*listed.device);
  if (!consumed) return DeviceObstacle::kCapacity;
  if (!listed.device->unhonoured.empty()) return DeviceObstacle::kUnhonoured;
  if (request.FindTaint(listed) != nullptr) return DeviceObstacle::kTaint;
  if (request.admin_access) return DeviceObstacle::kNone;
  if (const Card* card = listed.gpu >= 0 && !state.cards.empty() ? &state.node->cards[listed.gpu] : nullptr;
      card != nullptr && (!card->fault.empty() || card->draining))
    return DeviceObstacle::kFaulty;
  const DeviceState& use = state.devices;
  const auto is_short = [&](const auto& counter) { return use.free[counter.first] < counter.second; };
  bool is_taken = use.holders[device] > 0 ? !listed.device->is_shared : std::ranges::any_of(listed.counters, is_short);
  for (size_t i = 0; i < consumed->size(); ++i) is_taken |= use.free[listed.first_capacity + i] < (*consumed)[i];
  return is_taken || IsTakenByPlugin(state, listed) ? DeviceObstacle::kTaken : DeviceObstacle::kNone;
}

std::optional<DeviceChoice> ChooseDevices(const Fleet& fleet, NodeId node, std::span<const ClaimNeed> needs,
                                          const DeviceTerms& terms) {
  const NodeState& state = fleet.at(node);
  if (terms.budget < 0) return std::nullopt;
  DeviceChoice choice;
  std::vector<size_t> open;
  std::vector<HeldClaim> settled;
  for (const ClaimNeed& need : needs) {
    HeldClaim& claim = choice.claims.emplace_back(need.claim);
    const auto uses = fleet.UsesOf(claim.name);
    if (need.spec && !uses.empty()) {
      if (!CanJoin(state, node, uses.front())) return std::nullopt;
      claim = uses.front().claim;
    }
    if (need.spec && uses.empty()) {
      if (!need.spec->requests.empty()) open.push_back(choice.claims.size() - 1);
    } else {
      settled.push_back(claim);
    }
  }
  if (!fleet.HasRoomForClaims(node, settled)) return std::nullopt;
  if (open.empty()) return choice;
  if (!state.node->devices) return std::nullopt;
  DeviceSearch search(state, needs, terms);
  for (const HeldClaim& claim : settled) {
    if (fleet.UsesOf(claim.name).empty()) search.Reserve(claim);
  }
  return search.Run(open, choice) ? std::optional(std::move(choice)) : std::nullopt;
}

}  // namespace berth::engine
