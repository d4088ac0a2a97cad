// What commands and the dashboard can ask of berth. Each request is a struct, and `kOp` is its name on the socket of
// `berth serve`. Replies are JSON documents, most of which `-o json` prints as they are.
#pragma once

#include <optional>
#include <variant>

#include "api/object.h"
#include "base/clock.h"
#include "document/source.h"

namespace berth::inline api {

// Objects of one kind: those in `names`, or without names all that match `selector`.
struct Selection {
  static Selection Of(const ObjectKey& key) { return {key.kind, key.ns, {key.name}}; }

  std::string kind;
  std::string ns;  // Empty for all namespaces.
  Strings names;
  std::string selector;
  bool ignore_missing = false;
  bool server_only = false;  // Selects nothing on a cluster.
};

// What a job on one server inherits from the command that submits it.
struct CallerContext {
  std::string folder;  // Empty if there is no such command, as for the dashboard.
  StringMap environment;
  std::int64_t umask = 022;
};

// Replies with the objects as "items", each with its live status.
struct GetRequest {
  static constexpr std::string_view kOp = "get";
  Selection selection;
};

// For a workload that waits: the changes that would start it now, and its likely start.
struct AdviseRequest {
  static constexpr std::string_view kOp = "advise";
  ObjectKey workload;
};

// The nodes, their GPUs and who holds them, and the queues.
struct TopRequest {
  static constexpr std::string_view kOp = "top";
  std::string ns;  // On a cluster, the namespace whose pods are named. Empty for all.
};

// What the GPUs do now.
struct UseRequest {
  static constexpr std::string_view kOp = "use";
  std::string ns;
  bool jobs = false;   // Also lists the jobs of `ns`.
  bool cards = false;  // Also lists the GPUs of all nodes.
  std::string node;    // Also lists the GPUs of this node.
};

// How one job has used its GPUs over time.
struct JobUseRequest {
  static constexpr std::string_view kOp = "jobUse";
  std::string ns;
  std::string job;  // As in "job/train".
};

// GPU-hours and their cost. On one server, only root gets those of other users.
struct UsageRequest {
  static constexpr std::string_view kOp = "usage";
  std::string ns;
  std::string by;
  Duration since{};
};

// The next three are for one server only. This one replies with Prometheus' format as "text".
struct MetricsRequest {
  static constexpr std::string_view kOp = "metrics";
};

// The caller's past and running jobs as a trace, or everyone's for root.
struct ExportHistoryRequest {
  static constexpr std::string_view kOp = "history";
  std::optional<Duration> last;
};

// The stored nodes and settings.
struct ExportClusterRequest {
  static constexpr std::string_view kOp = "cluster";
};

// Checks every object before it stores any.
struct ApplyRequest {
  static constexpr std::string_view kOp = "apply";
  static constexpr bool kWrites = true;
  std::string ns;
  std::vector<Source> files;
};

// Creates the Job of `berth run`.
struct SubmitJobRequest {
  static constexpr std::string_view kOp = "submit";
  static constexpr bool kWrites = true;
  std::string ns;
  Value job;
  CallerContext caller;
  StringMap secret;  // On a cluster, the data of a Secret that has the Job's name and is deleted with it.
};

struct DeleteRequest {
  static constexpr std::string_view kOp = "delete";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
  bool force = false;
  bool interrupt = false;  // On one server, the processes get SIGINT in place of SIGTERM.
};

struct LabelRequest {
  static constexpr std::string_view kOp = "label";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
  StringMap set;
  Strings remove;
  bool overwrite = false;
};

struct SubmitPipelineRequest {
  static constexpr std::string_view kOp = "submitPipeline";
  static constexpr bool kWrites = true;
  std::string ns;
  Value run;
  CallerContext caller;
};

struct RetryPipelineRequest {
  static constexpr std::string_view kOp = "retryPipeline";
  static constexpr bool kWrites = true;
  std::string ns;
  std::string name;
  CallerContext caller;
};

// The text of the form for new notebooks, and what a notebook of each profile would find free.
struct OfferNotebooksRequest {
  static constexpr std::string_view kOp = "offerNotebooks";
  std::string ns;
  Strings profiles;
};

// Replies with "warnings".
struct SubmitNotebookRequest {
  static constexpr std::string_view kOp = "submitNotebook";
  static constexpr bool kWrites = true;
  std::string ns;
  Value notebook;
  std::vector<Value> claims;  // On a cluster, the PersistentVolumeClaims to create with it.
};

// Stops or starts a notebook.
struct SwitchNotebookRequest {
  static constexpr std::string_view kOp = "switchNotebook";
  static constexpr bool kWrites = true;
  std::string ns;
  std::string name;
  bool stop = false;
  std::string path;  // On one server, a new PATH for a notebook that could not start.
};

// Removes a notebook's folder or claim, unless a notebook still has it. "removed" says whether there was one.
struct RemoveWorkspaceRequest {
  static constexpr std::string_view kOp = "removeWorkspace";
  std::string ns;
  std::string claim;
  std::string owner;  // On one server, "UID:GID" of the user whose folder it is. Empty for the caller.
};

using Request =
    std::variant<GetRequest, AdviseRequest, TopRequest, UseRequest, JobUseRequest, UsageRequest, MetricsRequest,
                 ExportHistoryRequest, ExportClusterRequest, ApplyRequest, SubmitJobRequest, DeleteRequest,
                 LabelRequest, SubmitPipelineRequest, RetryPipelineRequest, OfferNotebooksRequest,
                 SubmitNotebookRequest, SwitchNotebookRequest, RemoveWorkspaceRequest>;

// The requests below need the socket itself: they wait on it, pass descriptors over it, or rest on its peer's uid.

// Replies with the "object", null once it is gone, and its "pods", or a run's steps in their place. The first reply
// comes at once, and each later one when something has changed or `patience` is over.
struct WatchRequest {
  static constexpr std::string_view kOp = "watch";
  ObjectKey key;
  std::string uid;  // Empty for the object that has this key now.
  bool pods = false;
  Duration patience{};
};

// Replies with the descriptor of the log of one run of a pod.
struct LogRequest {
  static constexpr std::string_view kOp = "log";
  std::string ns;
  std::string name;
  std::int64_t run = 0;
};

// Comes with three descriptors, and replies with "exitCode" when the command has ended.
struct ExecRequest {
  static constexpr std::string_view kOp = "exec";
  std::string ns;
  std::string name;
  std::string container;
  Strings command;
  std::string term;  // The value of TERM if the descriptors are a terminal.
};

// Replies with a connection to the server of the caller's own notebook.
struct ReachNotebookRequest {
  static constexpr std::string_view kOp = "reachNotebook";
  std::string ns;
  std::string name;
  std::string uid;
};

// Replies with a "link" or a "token" for the dashboard, or with a link to the caller's notebook of this name.
struct SignInRequest {
  static constexpr std::string_view kOp = "signIn";
  std::string ns;
  std::string name;
  bool token = false;
};

using SocketRequest = std::variant<Request, WatchRequest, LogRequest, ExecRequest, ReachNotebookRequest, SignInRequest>;

// Kubernetes passes a webhook's warnings on as plain text. berth's begin with kWebhookPrefix, and those that only
// inform go on with kNotePrefix.
inline constexpr std::string_view kWebhookPrefix = "berth: ";
inline constexpr std::string_view kNotePrefix = "note: ";

// How the reply to a change names an object, and the key in such an entry.
Value EntryOf(const Value& object);
ObjectKey KeyIn(const Value& entry);

// A request as JSON: "op", and a member for each field. The fields of a struct within it stand beside its own.
Value WriteRequest(const SocketRequest& request);
Result<SocketRequest> ReadRequest(const Value& json);

}  // namespace berth::inline api
