#include "client/reruns.h"

#include "workloads/dependencies.h"
#include "workloads/rerun.h"

namespace berth::client {

void Reruns::Note(const Value& job) {
  // Times are whole seconds. Within one, the names tell the order: "a", "a-rerun-9", "a-rerun-10".
  const auto age = [](const Value& run) {
    const std::string name = KeyOf(run).name;
    return std::tuple(run["metadata"]["creationTimestamp"].text(), workloads::FirstRunOf(run) != UidOf(run),
                      name.size(), name);
  };
  const std::string first = workloads::FirstRunOf(job);
  runs_[KeyOf(job)] = {UidOf(job), first};
  if (Value& latest = latest_[first]; latest.is_null() || age(latest) < age(job)) latest = job;
}

Status Reruns::Load(const std::string& ns) {
  if (!loaded_.insert(ns).second) return {};
  for (const Value& job : BERTH_TRY(client_.Get({"Job", ns}))) Note(job);
  return {};
}

const Value* Reruns::FindLatest(const ObjectKey& job, const std::string& uid) const {
  const auto run = runs_.find(job);
  const bool is_there = run != runs_.end() && (uid.empty() || uid == run->second.first);
  const auto latest = latest_.find(is_there ? run->second.second : uid);
  return latest == latest_.end() ? nullptr : &latest->second;
}

Result<bool> Reruns::IsLatest(const Value& job) {
  BERTH_TRY(Load(KeyOf(job).ns));
  const Value* latest = FindLatest(KeyOf(job), UidOf(job));
  return latest != nullptr && UidOf(*latest) == UidOf(job);
}

Result<Value> Reruns::Submit(const Value& job, bool only_failed) {
  RerunRequest request{KeyOf(job), only_failed};
  for (const workloads::Dependency& dependency : workloads::DependenciesOf(job)) {
    BERTH_TRY(Load(request.job.ns));
    const Value* latest = FindLatest({"Job", request.job.ns, dependency.name}, dependency.uid);
    const bool needs_success = dependency.type == workloads::Dependency::Type::kSuccess;
    if (latest == nullptr && needs_success && !dependency.is_met)
      return Fail("{} waits for job/{}, which is gone; submit it anew", request.job.Title(), dependency.name);
    if (latest != nullptr && needs_success && HasFinished(*latest) && !HasSucceeded(*latest))
      return Fail("{} waits for {}, which has not succeeded; run that again first", request.job.Title(),
                  KeyOf(*latest).Title());
    if (latest == nullptr || HasFinished(*latest)) continue;
    std::string& listed = request.dependencies[workloads::kDependencyAnnotations[static_cast<size_t>(dependency.type)]];
    listed += fmt::format("{}{}/{}", listed.empty() ? "" : ",", KeyOf(*latest).name, UidOf(*latest));
  }
  Value entry = BERTH_TRY(client_.Call(request));
  const Value named = Value::Map({{"name", entry["name"]}, {"namespace", request.job.ns}, {"uid", entry["uid"]}});
  if (loaded_.contains(request.job.ns))
    latest_[workloads::FirstRunOf(job)] = Value::Map({{"kind", "Job"}, {"metadata", named}});
  return entry;
}

std::vector<Value> InOrderOfDependencies(std::vector<Value> jobs) {
  std::map<ObjectKey, size_t> unvisited;
  for (size_t i = 0; i < jobs.size(); ++i) unvisited[KeyOf(jobs[i])] = i;
  std::vector<Value> ordered;
  while (!unvisited.empty()) {
    for (std::vector<size_t> path{unvisited.extract(unvisited.begin()).mapped()}; !path.empty();) {
      Value& job = jobs[path.back()];
      const size_t depth = path.size();
      for (const workloads::Dependency& dependency : workloads::DependenciesOf(job)) {
        const auto other = unvisited.extract({"Job", KeyOf(job).ns, dependency.name});
        if (!other) continue;
        path.push_back(other.mapped());
        break;
      }
      if (path.size() > depth) continue;
      ordered.push_back(std::move(job));
      path.pop_back();
    }
  }
  return ordered;
}

}  // namespace berth::client
