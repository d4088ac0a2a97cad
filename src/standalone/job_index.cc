#include "standalone/job_index.h"

#include <algorithm>
#include <ranges>

#include "api/pipeline_kinds.h"
#include "api/submitter.h"
#include "standalone/pod_edits.h"

namespace berth::standalone {

JobIndex::Stage JobIndex::StageOf(const Value& job) {
  if (HasFinished(job)) return kEnded;
  const Value& status = job["status"];
  const std::string& kind = job["kind"].text();
  if (kind == "Pod") return IsRunning(job) ? kRunning : kWaiting;
  const std::int64_t running = status[kind == "Job" ? "ready" : "readyReplicas"].AsInt();
  const std::int64_t wanted =
      kind == "Job" ? std::max<std::int64_t>(status["active"].AsInt(), 1) : job["spec"]["replicas"].AsInt(1);
  return running < wanted ? kWaiting : kRunning;
}

void JobIndex::Observe(const store::Change& change) {
  const std::string& kind = change.key.kind;
  if (kind != "Job" && kind != "Deployment" && kind != "Pod") return;
  const auto before = places_.extract(change.key);
  if (before) before.mapped().first->erase(before.mapped().second);
  if (!change.object || OwnerOf(*change.object).value_or(ObjectKey{kStepKind}).kind != kStepKind) return;
  const Value& job = *change.object;
  ByAge& list = by_owner_[{change.key.ns, SubmittingUserOf(job).uid}][StageOf(job)];
  const Age age{job["metadata"]["creationTimestamp"].text(), before ? before.mapped().second.second : ++seen_};
  list.emplace(age, &places_.try_emplace(change.key, &list, age).first->first);
}

JobIndex::Page JobIndex::Find(const JobPageRequest& request, std::optional<uid_t> user) const {
  constexpr size_t kSize = JobPageRequest::kSize;
  Page page;
  std::array<std::vector<const ByAge::value_type*>, 3> found;
  for (const auto& [owner, stages] : by_owner_) {
    if ((!request.ns.empty() && owner.first != request.ns) || owner.second != user.value_or(owner.second)) continue;
    for (const auto& entry : stages[kWaiting] | std::views::take(kSize)) found[kWaiting].push_back(&entry);
    page.total += stages[kWaiting].size();
    for (const Stage stage : request.only_waiting ? std::vector<Stage>{} : std::vector{kRunning, kEnded}) {
      for (const auto& entry : stages[stage] | std::views::reverse | std::views::take(kSize))
        found[stage].push_back(&entry);
      page.total += stages[stage].size();
    }
  }
  size_t room = kSize - std::min(found[kRunning].size() + found[kEnded].size(), kSize / 2);
  for (const Stage stage : {kWaiting, kRunning, kEnded}) {
    const auto end = found[stage].begin() + static_cast<std::ptrdiff_t>(std::min(room, found[stage].size()));
    std::partial_sort(found[stage].begin(), end, found[stage].end(), [&](const auto* a, const auto* b) {
      return stage == kWaiting ? a->first < b->first : b->first < a->first;
    });
    for (auto entry = found[stage].begin(); entry != end; ++entry) page.keys.push_back(*(*entry)->second);
    room = kSize - page.keys.size();
  }
  return page;
}

}  // namespace berth::standalone
