// The requests that a server answers. Each is a JSON object with an "op", and each reply is an object, with "error"
// if it was refused. This protocol is internal: client and server are the same program.
#pragma once

#include <vector>

#include "runtime/process_runner.h"
#include "standalone/local_cluster.h"
#include "standalone/server/serve.h"

namespace berth::standalone {

struct Caller {
  User user;
  bool is_admin = false;  // The server's own user: root, on a server that has several users.
};

struct Call {
  store::Store& store;
  LocalCluster& cluster;
  runtime::ProcessRunner& runner;
  Time now;
  Caller caller;
  const Value& request;
};

// These write to the store, and only once nothing can be refused any more. The server commits before it replies.
Result<Value> Apply(const Call& call);
Result<Value> Submit(const Call& call);
Result<Value> SubmitNotebook(const Call& call);
// Stops or starts one.
Result<Value> SwitchNotebook(const Call& call);
Result<Value> SubmitPipeline(const Call& call);
Result<Value> RetryPipeline(const Call& call);
Result<Value> Delete(const Call& call);
Result<Value> Label(const Call& call);

// For those above: stores a new object after all checks, and gives its entry; and keeps the request's folder,
// environment and umask for the workload with this uid.
Result<Value> CreateObject(const Call& call, Value object);
void KeepCallerContext(const Call& call, const std::string& uid);

Result<Value> Get(const Call& call);
// One object, or null if it is gone, and its pods if they are asked for. In their place a run has its steps.
Result<Value> Snapshot(const Call& call);
Result<Value> Top(const Call& call);
// For a workload that waits: the changes that would start it now, and its likely start.
Result<Value> Advise(const Call& call);
// The caller's past and running jobs as a trace, or everyone's for an admin.
Result<Value> ExportHistory(const Call& call);
// "use", "jobUse" and "usage"; see monitoring/use_views.h. Only an admin gets the usage of others.
Result<Value> DescribeUsage(const Call& call);
// The stored nodes and settings.
Result<Value> ExportCluster(const Call& call);
Result<Fd> OpenLog(const Call& call);
// The text of the form for new notebooks, and what a notebook of each of the request's "profiles" would find free.
Result<Value> OfferNotebooks(const Call& call);
// A connection to the server of the caller's own notebook.
Result<Fd> ReachNotebook(const Call& call);
// A way into the dashboard, or into the caller's own notebook if the request names one.
Result<Value> CreateLoginLink(const Call& call, const SignIn& sign_in);
// Removes a folder of the caller's, unless a notebook has it.
Result<Value> RemoveWorkspace(const Call& call);
// Returns the id under which the runner will report the command's end.
Result<std::string> StartExec(const Call& call, const std::vector<Fd>& streams);

}  // namespace berth::standalone
