#include "agent/allocate_handler.h"

#include <algorithm>

#include "base/log.h"
#include "devices/kubelet/container_edits.h"

namespace berth::agent {
namespace {

// How long to try to identify a request's pod. The kubelet admits no other pod meanwhile.
constexpr Seconds kPatience(10);
constexpr int kLeastLooks = 5;  // One slow driver call can use up the whole timeout.
// After this delay, already admitted pods are candidates too: the kubelet may have lost its records.
constexpr Seconds kRetryWindow(2);

std::optional<size_t> NextContainer(const LedgerPod& pod, const std::string& resource,
                                    const std::map<std::string, devices::DevicesByResource>& listed) {
  if (pod.ended || pod.refused ||
      (resource == kShareResource ? !pod.wants_shares : resource == kGpu && pod.wants_shares))
    return std::nullopt;
  const std::vector<manifest::Container>& containers = pod.spec.containers;
  size_t next = pod.served.contains(resource) ? pod.served.at(resource) : 0;
  for (size_t i = 0; i < containers.size(); ++i) {
    if (const auto devices = listed.find(containers[i].name);
        devices != listed.end() && devices->second.contains(resource))
      next = std::max(next, i + 1);
  }
  for (; next < containers.size(); ++next) {
    if (AmountOf(containers[next].requests, resource == kShareResource ? kGpu : resource) > 0) return next;
  }
  return std::nullopt;
}

Strings Prefer(const Node& node, const std::vector<HeldCard>& cards, const devices::DeviceRequest& request) {
  Strings ids = request.required;
  const std::set<std::string> available(request.ids.begin(), request.ids.end());
  for (const HeldCard& held : cards) {
    const Strings tokens = TokensOf(node, held);
    const auto token = std::ranges::find_if(tokens, [&](const std::string& each) { return available.contains(each); });
    if (token != tokens.end() && std::ranges::find_first_of(tokens, ids) == tokens.end() &&
        std::ssize(ids) < request.count)
      ids.push_back(*token);
  }
  return ids;
}

}  // namespace

void AllocateHandler::Answer(const Question& question, int looks) {
  kubelet_.List([this, question, looks](const Result<devices::PodDevices>& devices) {
    if (!question.call.is_open()) return;
    const auto asker = devices.and_then([&](const devices::PodDevices& listed) { return Identify(question, listed); });
    if (!asker && (Uptime() < question.since + kPatience || looks < kLeastLooks))
      return loop_.After(Duration(50), this, [this, question, looks] { Answer(question, looks + 1); });
    const auto reply = asker.and_then([&](const Asker& found) { return Serve(question, found); });
    if (reply && !*reply) return loop_.After(Duration(250), this, [this, question, looks] { Answer(question, looks); });
    if (!reply)
      LogWarning(
          fmt::format("refused {} to {}: {}", question.resource, asker ? asker->id : "a pod", reply.error().message));
    if (!reply && asker) ledger_.Find(asker->id)->refused = true;
    question.call.Finish(reply.map([](const auto& message) { return *message; }));
  });
}

Result<AllocateHandler::Asker> AllocateHandler::Identify(const Question& question, const devices::PodDevices& devices) {
  std::vector<Asker> fresh;
  std::vector<Asker> admitted;
  for (const auto& [id, containers] : devices) {
    const LedgerPod* pod = ledger_.Find(id);
    const auto next = pod != nullptr ? NextContainer(*pod, question.resource, containers) : std::nullopt;
    const std::string_view resource = question.resource == kShareResource ? std::string_view(kGpu) : question.resource;
    if (next && AmountOf(pod->spec.containers[*next].requests, resource) == question.request.count * kMilli)
      (pod->admitted ? admitted : fresh).push_back({id, *next});
  }
  const bool knows_all =
      std::ranges::all_of(devices, [&](const auto& entry) { return ledger_.Find(entry.first) != nullptr; });
  if (fresh.empty() && knows_all && Uptime() >= question.since + kRetryWindow) fresh = admitted;
  if (fresh.size() == 1) return fresh.front();
  return Fail("berth's agent cannot tell which pod this is for, of {} that it could be", fresh.size());
}

Result<std::optional<std::string>> AllocateHandler::Serve(const Question& question, const Asker& asker) {
  LedgerPod& pod = *ledger_.Find(asker.id);
  const bool had_cards = !pod.cards.empty();
  if (!had_cards) sync_();
  if (pod.tokens.empty()) BERTH_TRY(ledger_.Assign(pod, device_manager_.node()));
  if (!had_cards || !device_manager_.GrantOf(pod.cards)) sync_();
  const bool is_share = question.resource == kShareResource;
  const std::vector<HeldCard> cards = manifest::CardsOfContainer(pod.spec.containers, asker.container, pod.cards,
                                                                 is_share ? kGpu : question.resource.c_str());
  if (std::ssize(cards) != question.request.count)
    return Fail("its container asks for {} of {}, and it was given {}", question.request.count, question.resource,
                cards.size());
  const DeviceListStrategy list_strategy = device_manager_.node().sharing.list_strategy;
  if (!BERTH_TRY(device_manager_.IsReady(cards, devices::UsesCdi(list_strategy)))) return std::optional<std::string>();
  if (!question.binding)
    return devices::EncodePreference(is_share ? Strings{} : Prefer(device_manager_.node(), cards, question.request));

  const devices::Grant grant = BERTH_TRY(device_manager_.GrantOf(cards));
  pod.served[question.resource] = asker.container + 1;
  std::ranges::copy(question.request.ids, std::back_inserter(pod.tokens[question.resource]));
  LogInfo(fmt::format("pod {}, container {}: {}", asker.id, pod.spec.containers[asker.container].name,
                      Join(grant.devices, ", ")));
  return devices::EncodeAllocation(devices::EditsFor(grant, list_strategy, device_manager_.files()));
}

}  // namespace berth::agent
