#include "controller/pod_condition_writer.h"

#include <algorithm>

namespace berth::controller {
namespace {

constexpr Duration kRound(500);
constexpr Seconds kFiguresLast(30);
constexpr std::int64_t kPodsPerSecond = 50;

}  // namespace

std::vector<PodConditionWriter::Update> PodConditionWriter::Gather(Duration now) {
  std::vector<Update> found;
  std::optional<std::set<std::string>> wanting;
  for (auto& [id, kept] : pod_cache_.unbound()) {
    if (kept.gated_by_others) continue;  // Kubernetes itself reports a gated pod.
    if (now < std::max(kept.seen_at, kept.shown_at) + kRound) {
      due_ = true;
      continue;
    }
    Update update{.id = id, .reason = "Preparing", .message = kept.preparing};
    if (const auto wait = scheduler_.Explain(scheduler::PodKey(id))) {
      if (!wanting) wanting = scheduler_.mutable_engine().FindWantingNodes();
      update = {0, id, std::string(ReasonName(wait->reason)), wait->message,
                wanting->contains(*scheduler_.WaitingWorkloadOf(scheduler::PodKey(id)))};
    }
    const std::string stem = update.wants_node ? update.reason + ": " : "";
    const bool same_reason = kept.shown_reason == (update.wants_node ? kUnschedulable : update.reason) &&
                             kept.shown_message.starts_with(stem);
    if (update.message.empty() ||
        (same_reason && kept.shown_message == stem + update.message && !nominations_.contains(id)))
      continue;
    // Only messages whose numbers keep changing are throttled. A new message about a problem with the pod is not.
    const bool has_figures =
        !Contains({"Invalid", "Held", "Dependency", "NeverFits"}, update.reason) && !nominations_.contains(id);
    update.staleness = kept.shown_reason.empty() ? 0 : same_reason && has_figures ? 2 : 1;
    due_ = true;
    if (update.staleness < 2 || now >= kept.shown_at + kFiguresLast) found.push_back(std::move(update));
  }
  return found;
}

void PodConditionWriter::Step() {
  const Duration now = Uptime();
  if (!due_ || now < next_round_) return;
  due_ = false;
  std::erase_if(told_, [&](const auto& entry) { return entry.second + kFiguresLast < now; });
  std::erase_if(nominations_, [&](const auto& entry) { return !pod_cache_.unbound().contains(entry.first); });
  std::vector<Update> found = Gather(now);
  std::ranges::stable_sort(found, {}, &Update::staleness);
  const std::int64_t allowance = kPodsPerSecond * std::min<Duration>(now - last_round_, Seconds(4)) / Seconds(1);
  found.resize(std::clamp<std::int64_t>(allowance - static_cast<std::int64_t>(api_.pending()), 0, std::ssize(found)));
  for (const Update& update : found) Write(update, now);
  last_round_ = now;
  next_round_ = Uptime() + std::max(kRound, 20 * (Uptime() - now));  // Uses at most 5% of the loop's time.
}

void PodConditionWriter::Write(const Update& update, Duration now) {
  Unbound& kept = pod_cache_.unbound().at(update.id);
  const PodRecord& record = *pod_cache_.Find(update.id);
  const std::string reason = update.wants_node ? kUnschedulable : update.reason;
  const std::string message = update.wants_node ? update.reason + ": " + update.message : update.message;
  // The resourceVersion makes the patch fail if the pod has been bound meanwhile.
  Value patch = Value::Map({{"metadata", Value::Map({{"resourceVersion", kept.version}})}});
  SetCondition(patch, "PodScheduled", false, reason, message);
  if (kept.shown_reason.empty())
    patch.At("status").At("conditions").items().front().At("lastTransitionTime") = FormatTime(SystemClock().Now());
  const auto nomination = nominations_.extract(update.id);
  if (nomination || update.reason != "Preempting")
    patch.At("status").At("nominatedNodeName") = nomination ? nomination.mapped() : "";
  kept.shown_reason = reason;
  kept.shown_message = message;
  kept.shown_at = now;
  api_.Send(kube::Patching(kube::PathOf(scheduler::PodKey(update.id), "status"), patch, kube::kStrategicPatch),
            [this, update, uid = record.uid, owner_uid = record.owner_uid](const kube::ApiReply& reply) {
              if (reply.ok() && update.staleness < 2) PostEvents(update, uid, owner_uid);
              Unbound* still = reply.ok() ? nullptr : pod_cache_.FindUnbound(update.id, uid);
              if (still == nullptr) return;
              still->shown_reason.clear();
              still->shown_at = Uptime() + (reply.status == 409 ? Seconds(0) : Seconds(10));
              due_ = true;
            });
}

void PodConditionWriter::PostEvents(const Update& update, const std::string& uid, const std::string& owner_uid) {
  const char* type = update.reason == "Invalid" || update.reason == "NeverFits" ? Events::kWarning : Events::kNormal;
  events_.Post(scheduler::PodKey(update.id), uid, type, update.reason, update.message);
  const OwnerInfo* owner = owners_.Top(owner_uid);
  if (owner != nullptr && told_.try_emplace({owner->uid, update.reason}, Uptime()).second)
    events_.Post(owner->key, owner->uid, type, update.reason, update.message);
}

}  // namespace berth::controller
