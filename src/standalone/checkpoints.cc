#include "standalone/checkpoints.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "api/pipeline_kinds.h"
#include "api/requests.h"
#include "base/file.h"
#include "scheme/kinds.h"
#include "standalone/own_folders.h"

namespace berth::standalone {
namespace {

// KeptCheckpoint is not a registered Kind, so no command lists or exports it as an object.
ObjectKey RecordKey(const std::string& id) { return {"KeptCheckpoint", "", id}; }

bool IsOwnedPod(const Value& workload) { return workload["kind"].text() == "Pod" && OwnerOf(workload); }

// The empty folders of a sweep's indexes do not count.
bool HasCheckpoints(const std::string& folder) {
  return std::ranges::any_of(ListFolder(folder).value_or(Strings{}), [&](const std::string& name) {
    const std::string path = fmt::format("{}/{}", folder, name);
    return !ParseInt(name) || !IsFolder(path) || HasEntries(path);
  });
}

// Also removes the empty folders of a sweep's indexes. Follows no link.
void RemoveIfEmpty(const std::string& folder) {
  if (rmdir(folder.c_str()) == 0 || errno != ENOTEMPTY) return;
  for (const std::string& name : ListFolder(folder).value_or(Strings{})) {
    if (ParseInt(name)) rmdir(fmt::format("{}/{}", folder, name).c_str());
  }
  rmdir(folder.c_str());
}

const std::string& CheckpointFolderOf(const Value& workload) {
  if (const std::string& resumed = AnnotationOf(workload, kResumedFromAnnotation); !resumed.empty()) return resumed;
  return IsOwnedPod(workload) ? OwnerUidOf(workload) : UidOf(workload);
}

}  // namespace

std::string CheckpointFolders::PathOf(const std::string& root, const Value& workload) {
  return root.empty() ? "" : root + "/" + CheckpointFolderOf(workload);
}

void CheckpointFolders::Observe(const store::Change& change) {
  const scheme::Kind* kind = scheme::FindKind(change.key.kind);
  if (root_.empty() || kind == nullptr || kind->role != scheme::Kind::Role::kWorkload || IsPipelineKind(kind->name))
    return;
  const auto before = folder_of_.extract(change.key);
  if (const Value* object = change.object.get()) {
    const std::string& folder = folder_of_[change.key] = CheckpointFolderOf(*object);
    Use& use = uses_[folder];
    use = {use.objects + 1, IsOwnedPod(*object) ? OwnerOf(*object).value_or(change.key) : change.key};
    if (before && HasFinished(*object) && !IsOwnedPod(*object)) to_sweep_.push_back(folder);
  }
  if (before && --uses_[before.mapped()].objects == 0)
    released_[before.mapped()] = uses_.extract(before.mapped()).mapped().workload;
}

Status CheckpointFolders::Make(const Value& pod) const {
  const auto user = ParseUser(AnnotationOf(pod, kUserAnnotation));
  if (root_.empty() || !user) return {};
  return MakeOwnFolder(root_, PathOf(root_, pod), *user);
}

void CheckpointFolders::RecordKept() {
  for (const auto& [id, workload] : std::exchange(released_, {})) {
    if (id.empty() || uses_.contains(id)) continue;
    if (!HasCheckpoints(root_ + "/" + id)) {
      to_sweep_.push_back(id);
      continue;
    }
    store_.Put(Value::Map(
        {{"kind", RecordKey(id).kind},
         {"metadata", Value::Map({{"name", id}})},
         {"workload", Value::Map({{"kind", workload.kind}, {"namespace", workload.ns}, {"name", workload.name}})}}));
  }
}

void CheckpointFolders::Sweep() {
  for (const std::string& id : std::exchange(to_sweep_, {})) RemoveIfEmpty(root_ + "/" + id);
}

void CheckpointFolders::SweepStrays() const {
  if (root_.empty()) return;
  EmptyTrashOf(root_);
  for (const std::string& id : ListFolder(root_).value_or(Strings{})) {
    if (!id.starts_with('.') && !uses_.contains(id)) rmdir((root_ + "/" + id).c_str());
  }
}

std::vector<KeptCheckpoint> CheckpointFolders::Kept() const {
  std::vector<KeptCheckpoint> all;
  for (const std::string& id : ListFolder(root_).value_or(Strings{})) {
    const std::string path = root_ + "/" + id;
    struct stat folder{};
    if (id.starts_with('.') || id == "lost+found" || uses_.contains(id) || lstat(path.c_str(), &folder) != 0 ||
        !HasEntries(path))
      continue;
    const Value record = store_.Get(RecordKey(id)).value_or(Value());
    const Value& metadata = record["metadata"];
    all.push_back({id, path, folder.st_uid, KeyIn(record["workload"]),
                   ParseTime(metadata["creationTimestamp"].text()).value_or(Time(Seconds(folder.st_mtime))),
                   metadata["resourceVersion"].AsInt()});
  }
  std::ranges::stable_sort(all, {}, &KeptCheckpoint::order);
  return all;
}

bool CheckpointFolders::IsInUseBy(const ObjectKey& workload) const {
  return std::ranges::any_of(uses_, [&](const auto& use) { return use.second.workload == workload; });
}

Status CheckpointFolders::Remove(const KeptCheckpoint& kept) const {
  BERTH_TRY(DiscardFolder(root_.substr(0, root_.rfind('/')), kept.path));
  store_.Remove(RecordKey(kept.id));
  return {};
}

}  // namespace berth::standalone
