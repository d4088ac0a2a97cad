#include "standalone/notebook_loop.h"

#include <unistd.h>

#include <algorithm>

#include "manifest/core/pod_additions.h"
#include "notebooks/lifecycle.h"
#include "standalone/environment.h"
#include "standalone/pod_edits.h"
#include "workloads/notebook.h"

namespace berth::standalone {
namespace {

// How often a notebook's server is probed before it first answers, and afterwards.
constexpr Duration kWhileStarting(250);
constexpr Seconds kWhileReady(30);

Value FolderVolume(const std::string& path) { return Value::Map({{"hostPath", Value::Map({{"path", path}})}}); }

}  // namespace

void NotebookLoop::Observe(const store::Change& change) {
  if (change.key.kind == "Notebook") {
    const auto old = notebooks_.extract(change.key);
    if (old && (!change.object || UidOf(*change.object) != old.mapped().first)) deleted_.push_back(old.mapped().first);
    if (change.object) notebooks_[change.key] = {UidOf(*change.object), Time()};
  }
  if (change.key.kind != "Pod") return;
  const auto known = notebook_of_pod_.extract(change.key);
  const ObjectKey owner = change.object ? OwnerOf(*change.object).value_or(ObjectKey{})
                          : known       ? known.mapped()
                                        : ObjectKey{};
  if (owner.kind != "Notebook") return;
  if (change.object) notebook_of_pod_[change.key] = owner;
  if (const auto notebook = notebooks_.find(owner); notebook != notebooks_.end()) notebook->second.second = Time();
}

void NotebookLoop::Reconcile(Time now) {
  for (const std::string& uid : std::exchange(deleted_, {})) {
    for (Value& pod : store_.OwnedBy(uid)) DeletePod(store_, std::move(pod), now);
    has_strays_ = true;
  }
  for (auto& [key, entry] : notebooks_) {
    Time& wake = entry.second;
    if (wake > now) continue;
    auto notebook = store_.Get(key);
    wake = notebook ? Step(std::move(*notebook), now) : kFarFuture;
  }
}

Time NotebookLoop::next_wake() const {
  Time wake = kFarFuture;
  for (const auto& [key, entry] : notebooks_) wake = std::min(wake, entry.second);
  return wake;
}

Time NotebookLoop::Step(Value notebook, Time now) {
  const std::vector<Value> pods = store_.OwnedBy(UidOf(notebook));
  const Value pod = pods.empty() ? Value() : pods.front();
  const bool runs = IsRunning(pod) && !IsLeaving(pod);
  const bool answers = runs && folders_.Connect(notebook).has_value();
  notebooks::NotebookStep step = notebooks::StepNotebook(notebook, pod, answers, now, host_.notebook_deadline);
  if (step.removes_pod) DeletePod(store_, pod, now);
  // The pod of a deleted notebook of this name may still be writing to the workspace.
  const auto is_its = [&](const auto& entry) { return entry.second == KeyOf(notebook); };
  if (step.makes_pod && std::ranges::none_of(notebook_of_pod_, is_its)) store_.Put(MakePod(notebook));
  if (step.status != notebook["status"] || !step.annotations.empty()) {
    notebook.At("status") = std::move(step.status);
    for (const auto& [key, value] : step.annotations) {
      if (value.empty()) {
        RemoveAnnotation(notebook, key);
      } else {
        Annotate(notebook, key, value);
      }
    }
    store_.Put(std::move(notebook));
  }
  return runs ? std::min(step.wake, now + (answers ? kWhileReady : kWhileStarting)) : step.wake;
}

Value NotebookLoop::MakePod(const Value& notebook) const {
  Value pod = workloads::NotebookPod(notebook);
  for (int number = 1; store_.Get(KeyOf(pod)); ++number)
    pod.At("metadata").At("name") = fmt::format("{}-{}", KeyOf(notebook).name, number);
  pod.At("status").At("phase") = "Pending";
  const std::string socket = folders_.SocketOf(notebook);
  const std::string workspace = folders_.PathOfClaim(notebook, NotebookFolders::WorkspaceNameOf(notebook));
  workloads::SetServerVariable(pod, Value::Map({{"name", workloads::kNotebookSocketVariable}, {"value", socket}}));
  Value& server = pod.At("spec").At("containers").items().front();
  if (host_.podman.empty() || server["image"].text().empty()) {
    server.At("workingDir") = workspace;
    manifest::AddVariable(pod, "PATH", LoginEnvironment(geteuid()).at("PATH"));  // Unless the notebook has its own.
    manifest::AddVariable(pod, "BERTH_STATE", host_.state_folder);
    return pod;
  }
  const std::string home = server["workingDir"].text();
  for (Value& volume : pod.At("spec").At("volumes").items()) {
    const std::string claim = volume["persistentVolumeClaim"]["claimName"].text();
    volume.Erase("persistentVolumeClaim");
    if (!claim.empty()) volume.At("hostPath").At("path") = folders_.PathOfClaim(notebook, claim);
  }
  manifest::AddVolume(pod, "berth-workspace", FolderVolume(workspace), home);
  const std::string folder = socket.substr(0, socket.rfind('/'));
  manifest::AddVolume(pod, "berth-socket", FolderVolume(folder), folder);
  manifest::AddVariable(pod, "HOME", home);
  return pod;
}

Status NotebookLoop::Prepare(const Value& pod) {
  const auto owner = notebook_of_pod_.find(KeyOf(pod));
  const auto notebook = owner == notebook_of_pod_.end() ? std::nullopt : store_.Get(owner->second);
  return notebook ? folders_.Make(*notebook) : Status();
}

void NotebookLoop::Sweep() {
  if (!std::exchange(has_strays_, false) || host_.state_folder.empty()) return;
  std::set<std::string> uids;
  for (const auto& [key, entry] : notebooks_) uids.insert(entry.first);
  folders_.KeepOnly(uids);
}

}  // namespace berth::standalone
