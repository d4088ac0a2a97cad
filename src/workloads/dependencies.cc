#include "workloads/dependencies.h"

#include <deque>

#include "api/submitter.h"
#include "manifest/core/metadata.h"
#include "workloads/notices.h"

namespace berth::workloads {
namespace {

constexpr size_t kMaxDependencies = 1000;

// How a dependency is listed in kAfterMetAnnotation.
std::string MarkOf(const Dependency& dependency) {
  return fmt::format("{}:{}", static_cast<int>(dependency.type), dependency.name);
}

}  // namespace

std::vector<Dependency> DependenciesOf(const Value& job) {
  std::vector<Dependency> all;
  for (size_t type = 0; type < kDependencyAnnotations.size(); ++type) {
    const std::string& listed = AnnotationOf(job, kDependencyAnnotations[type]);
    if (listed.empty() || job["kind"].text() != "Job") continue;
    const Strings met = Words(AnnotationOf(job, kAfterMetAnnotation));
    for (const std::string& entry : Split(listed, ',')) {
      const Strings parts = Split(Trim(entry), '/');
      Dependency dependency{static_cast<Dependency::Type>(type), parts.front(), parts.size() > 1 ? parts.back() : ""};
      dependency.is_met = Contains(met, MarkOf(dependency));
      if (all.size() == kDependencyAnnotations.size() * kMaxDependencies) break;
      all.push_back(std::move(dependency));
    }
  }
  return all;
}

std::vector<Dependency> UnmetDependenciesOf(const Value& job) {
  std::vector<Dependency> unmet = DependenciesOf(job);
  std::erase_if(unmet, [](const Dependency& dependency) { return dependency.is_met; });
  return unmet;
}

std::string DescribeUnmetDependencies(const Value& job) {
  constexpr std::array kVerbs{"succeeded", "ended", "started"};
  const std::vector<Dependency> unmet = UnmetDependenciesOf(job);
  if (unmet.empty()) return "";
  return fmt::format("it starts once job/{} has {}{}", unmet.front().name,
                     kVerbs[static_cast<size_t>(unmet.front().type)],
                     unmet.size() > 1 ? ", and waits for " + Count(std::ssize(unmet) - 1, "other job") : "");
}

void CheckDependencies(const Field& workload) {
  for (const char* key : kDependencyAnnotations) {
    const Field listed = workload["metadata"]["annotations"][key];
    if (!listed) continue;
    if (workload["kind"].Text() != "Job") listed.Error("only a Job can wait for another; remove this");
    const Strings entries = Split(listed.Text(), ',');
    if (entries.size() > kMaxDependencies)
      listed.Error(fmt::format("a Job can wait for {} others at most", kMaxDependencies));
    const auto is_valid = [](const std::string& entry) {
      const std::string name = Split(Trim(entry), '/').front();
      return manifest::CheckName(name) && !Trim(entry).starts_with("job/");
    };
    if (!std::ranges::all_of(entries, is_valid)) listed.Error("list the names of Jobs, as in prepare,download");
  }
}

void DependencyTracker::Observe(const ObjectKey& key, const Value* object) {
  if (key.kind != "Job") return;
  if (const auto before = waiting_.extract(key)) {
    for (const Dependency& dependency : before.mapped().unmet) {
      const auto others = dependents_.find({key.kind, key.ns, dependency.name});
      if (others != dependents_.end() && others->second.erase(key) > 0 && others->second.empty())
        dependents_.erase(others);
    }
  }
  if (const auto others = dependents_.find(key); others != dependents_.end())
    due_.insert(others->second.begin(), others->second.end());
  if (object == nullptr) {
    jobs_.erase(key);
    return;
  }
  const Value& status = (*object)["status"];
  const bool is_given_up = IsCancelled(*object) || !AnnotationOf(*object, kAfterFailedAnnotation).empty();
  const std::int64_t ran =
      status["ready"].AsInt() + status["succeeded"].AsInt() + (is_given_up ? 0 : status["failed"].AsInt());
  jobs_[key] = {UidOf(*object), SubmittingUserOf(*object).uid, ran > 0,
                HasFinished(*object) ? EndingOf(*object).state : ""};
  std::vector<Dependency> unmet =
      HasFinished(*object) || is_given_up ? std::vector<Dependency>{} : UnmetDependenciesOf(*object);
  if (unmet.empty()) return;
  for (const Dependency& dependency : unmet) dependents_[{key.kind, key.ns, dependency.name}].insert(key);
  waiting_[key] = {std::move(unmet), AnnotationOf(*object, kAfterMetAnnotation),
                   !AnnotationOf(*object, kEventAnnotation).empty()};
  due_.insert(key);
}

StringMap DependencyTracker::Judge(const ObjectKey& job, const Waiting& waiting) const {
  using enum Dependency::Type;
  const std::uint32_t user = jobs_.at(job).user;
  StringMap annotations;
  std::string met = waiting.met;
  for (const Dependency& dependency : waiting.unmet) {
    const ObjectKey key{job.kind, job.ns, dependency.name};
    const auto found = jobs_.find(key);
    const bool is_there = found != jobs_.end() && (user == 0 || user == found->second.user) &&
                          (dependency.uid.empty() || dependency.uid == found->second.uid);
    if (!is_there && dependency.uid.empty()) continue;
    const std::string state = is_there ? found->second.state : "Deleted";
    const bool has_started = dependency.type == kStart && is_there && found->second.has_started;
    if (state.empty() && !has_started) continue;
    if (!has_started && dependency.type != kEnd && state != "Complete")
      return {{kAfterFailedAnnotation, fmt::format("{}, which it waited for, {} {}", key.Title(),
                                                   state == "Failed" ? "has" : "was", Lower(state))}};
    met += (met.empty() ? "" : " ") + MarkOf(dependency);
    annotations[kAfterMetAnnotation] = met;
    if (!waiting.delivers_notice) continue;
    const char* event = has_started ? kStartEvent : state == "Complete" ? kEndEvent : kFailureEvent;
    annotations[kEventAnnotation] = event;
    annotations[kEventBodyAnnotation] = WriteNotice(key, event, "");
  }
  if (const std::string cycle = dependents_.contains(job) ? FindCycle(job, waiting.unmet) : ""; !cycle.empty())
    return {{kAfterFailedAnnotation, cycle}};
  return annotations;
}

std::vector<DependencyTracker::Update> DependencyTracker::TakeUpdates() {
  std::vector<Update> updates;
  for (const ObjectKey& job : std::exchange(due_, {})) {
    const auto waiting = waiting_.find(job);
    StringMap annotations = waiting == waiting_.end() ? StringMap{} : Judge(job, waiting->second);
    if (!annotations.empty()) updates.push_back({job, jobs_.at(job).uid, std::move(annotations)});
  }
  return updates;
}

std::string DependencyTracker::FindCycle(const ObjectKey& job, const std::vector<Dependency>& dependencies) const {
  // A Job that is named by its uid came earlier, so a cycle has at least one bare name, and is found from there.
  const auto is_bare = [](const Dependency& dependency) { return dependency.uid.empty(); };
  if (std::ranges::none_of(dependencies, is_bare)) return "";
  const auto user_of = [&](const ObjectKey& key) { return jobs_.contains(key) ? jobs_.at(key).user : 0; };
  StringMap awaited_by;
  std::deque<std::pair<std::string, const std::vector<Dependency>*>> open{{job.name, &dependencies}};
  for (; !open.empty() && awaited_by.size() <= kMaxDependencies && !awaited_by.contains(job.name); open.pop_front()) {
    for (const Dependency& dependency : *open.front().second) {
      const ObjectKey key{job.kind, job.ns, dependency.name};
      if (!awaited_by.emplace(dependency.name, open.front().first).second || !waiting_.contains(key)) continue;
      if (!jobs_.contains(job) || user_of(key) == user_of(job)) open.emplace_back(key.name, &waiting_.at(key).unmet);
    }
  }
  if (!awaited_by.contains(job.name)) return "";
  Strings path{job.Title()};
  for (std::string name = awaited_by.at(job.name); name != job.name; name = awaited_by.at(name))
    path.insert(path.begin(), "job/" + name);
  return fmt::format("{} waits for {}, which is a cycle", job.Title(), Join(path, ", which waits for "));
}

}  // namespace berth::workloads
