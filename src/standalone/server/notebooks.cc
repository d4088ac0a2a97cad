#include "scheduler/answers.h"
#include "standalone/server/access.h"
#include "workloads/notebook.h"

namespace berth::standalone {

namespace {

Result<Value> FetchNamed(const Call& call) {
  return Fetch(call, {"Notebook", call.request["namespace"].text(), call.request["name"].text()});
}

// Not even for root.
Result<Value> FetchOwn(const Call& call) {
  Value notebook = BERTH_TRY(FetchNamed(call));
  if (SubmitterUid(notebook) == call.caller.user.uid) return notebook;
  return Fail("{} belongs to {}; only they may open it", KeyOf(notebook).Title(), SubmitterOf(notebook));
}

}  // namespace

Result<Value> SwitchNotebook(const Call& call) {
  Value notebook = BERTH_TRY(FetchNamed(call));
  const bool stops = call.request["stop"].IsTrue();
  if (stops == workloads::IsStopped(notebook)) return Value::Map();
  if (stops) {
    Annotate(notebook, workloads::kStoppedAnnotation, FormatTime(call.now));
    Annotate(notebook, kStopCauseAnnotation, "Requested");
  } else {
    RemoveAnnotation(notebook, workloads::kStoppedAnnotation);
    const bool takes_path = AnnotationOf(notebook, kStopCauseAnnotation).starts_with("StartFailed") &&
                            workloads::ServerOf(notebook)["image"].is_null() &&
                            SubmitterUid(notebook) == call.caller.user.uid;
    if (const std::string& path = call.request["path"].text(); takes_path && !path.empty())
      workloads::SetServerVariable(notebook.At("spec").At("template"), Value::Map({{"name", "PATH"}, {"value", path}}));
  }
  call.store.Put(std::move(notebook));
  return Value::Map();
}

Result<Value> OfferNotebooks(const Call& call) {
  Value reply = scheduler::DescribeVacancies(call.cluster.scheduler(), call.request["namespace"].text(),
                                             call.request["profiles"].AsStrings());
  const Host& host = call.cluster.host();
  if (!host.notebook_form.empty()) reply.At("form") = BERTH_TRY(ReadFile(host.notebook_form, kMebibyte));
  reply.At("runsImages") = !host.podman.empty();
  return reply;
}

Result<Fd> ReachNotebook(const Call& call) {
  const Value notebook = BERTH_TRY(FetchOwn(call));
  if (UidOf(notebook) != call.request["uid"].text()) return Fail("{} not found", KeyOf(notebook).Title());
  return call.cluster.notebook_folders().Connect(notebook);
}

Result<Value> CreateLoginLink(const Call& call, const SignIn& sign_in) {
  const Value notebook = call.request["name"].is_null() ? Value() : BERTH_TRY(FetchOwn(call));
  return sign_in(call.caller.user, notebook, call.request["token"].IsTrue());
}

Result<Value> RemoveWorkspace(const Call& call) {
  const std::string& ns = call.request["namespace"].text();
  const std::string& claim = call.request["claim"].text();
  const uid_t owner = ParseUser(call.request["owner"].text()).value_or(call.caller.user).uid;
  if (owner != call.caller.user.uid && !call.caller.is_admin) return Fail("only root may remove another's workspace");
  std::string user;
  call.store.ForEach("Notebook", ns, [&](const Value& notebook) {
    if (SubmitterUid(notebook) == owner && NotebookFolders::ClaimsOf(notebook).contains(claim))
      user = KeyOf(notebook).Title();
  });
  BERTH_TRY(call.store.Commit());  // Fails if the store could not be read whole.
  if (!user.empty()) return Fail("workspace {} is kept, since {} has it too", claim, user);
  return Value::Map({{"removed", BERTH_TRY(call.cluster.notebook_folders().RemoveClaim(owner, ns, claim))}});
}

}  // namespace berth::standalone
