#include "standalone/checkpoints.h"

#include <unistd.h>

#include <cerrno>

#include "api/pipeline_kinds.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "scheme/kinds.h"
#include "standalone/own_folders.h"

namespace berth::standalone {
namespace {

const std::string& CheckpointFolderOf(const Value& workload) {
  return workload["kind"].text() == "Pod" && OwnerOf(workload) ? OwnerUidOf(workload) : UidOf(workload);
}

void Discard(const std::string& root, const std::string& name) {
  const std::string path = root + "/" + name;
  if (rmdir(path.c_str()) == 0 || errno == ENOENT) return;
  if (const Status gone = DiscardFolder(root.substr(0, root.rfind('/')), path); !gone) LogWarning(gone.error().message);
}

}  // namespace

std::string CheckpointFolders::PathOf(const std::string& root, const Value& pod) {
  return root.empty() ? "" : root + "/" + CheckpointFolderOf(pod);
}

void CheckpointFolders::Observe(const store::Change& change) {
  const scheme::Kind* kind = scheme::FindKind(change.key.kind);
  if (root_.empty() || kind == nullptr || kind->role != scheme::Kind::Role::kWorkload || IsPipelineKind(kind->name))
    return;
  const auto before = folder_of_.extract(change.key);
  if (change.object) ++users_[folder_of_[change.key] = CheckpointFolderOf(*change.object)];
  if (before && --users_[before.mapped()] == 0) unused_.push_back(users_.extract(before.mapped()).key());
  if (before && change.object && HasFinished(*change.object) && before.mapped() == UidOf(*change.object))
    ended_.push_back(before.mapped());
}

Status CheckpointFolders::Make(const Value& pod) const {
  const auto user = ParseUser(AnnotationOf(pod, kUserAnnotation));
  if (root_.empty() || !user) return {};
  return MakeOwnFolder(root_, PathOf(root_, pod), *user);
}

void CheckpointFolders::Sweep() {
  for (const std::string& name : std::exchange(ended_, {})) rmdir((root_ + "/" + name).c_str());
  for (const std::string& name : std::exchange(unused_, {})) {
    if (!name.empty() && !users_.contains(name)) Discard(root_, name);
  }
}

void CheckpointFolders::SweepStrays() const {
  if (root_.empty()) return;
  EmptyTrashOf(root_);
  for (const std::string& name : ListFolder(root_).value_or(Strings{})) {
    if (name != ".trash" && !users_.contains(name)) Discard(root_, name);
  }
}

}  // namespace berth::standalone
