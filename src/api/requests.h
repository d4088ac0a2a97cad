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
  static Selection Of(const ObjectKey& key, const std::string& uid = "") {
    return {.kind = key.kind, .ns = key.ns, .names = {key.name}, .uid = uid};
  }
  // Fails if the object has only the name of the one that is meant.
  [[nodiscard]] Status CheckUid(const Value& object) const;

  std::string kind;
  std::string ns;  // Empty for all namespaces.
  Strings names;
  std::string selector;
  bool ignore_missing = false;
  bool server_only = false;  // Selects nothing on a cluster.
  std::string uid;           // That of the one named object; empty for whichever has the name.
};

// What a job on a standalone server inherits from the command that submits it.
struct CallerContext {
  std::string folder;  // The command's working directory. Empty if no command submits, as with the dashboard.
  StringMap environment;
  std::int64_t umask = 022;
};

// Replies with the objects as "items", each with its live status.
struct GetRequest {
  static constexpr std::string_view kOp = "get";
  Selection selection;
  bool places = false;  // Adds status.place to Jobs and pods that wait. That costs a look at all that waits.
};

// Replies with a page of the Jobs, Deployments and ownerless pods as "items", with the "total" that match, and with the
// "counts" of each stage. See workloads/job_page.h.
struct JobPageRequest {
  static constexpr std::string_view kOp = "job-page";
  static constexpr std::int64_t kLargest = 500;
  std::string ns;      // Empty for all namespaces.
  std::string stage;   // waiting, running or ended; empty for all.
  std::string search;  // Each word must be part of a job's name, namespace, state, queue or user.
  std::string sort;    // name, state, queue, user or created; with a minus in front, descending. Empty for turn order.
  std::int64_t offset = 0;
  std::int64_t limit = kLargest;
};

// Asks which changes would start a pending workload now, and when it is likely to start.
struct AdviseRequest {
  static constexpr std::string_view kOp = "advise";
  ObjectKey workload;
};

// Asks where and when a Job would start if it were submitted now. Fails if it would be refused.
struct PreviewRequest {
  static constexpr std::string_view kOp = "preview";
  Value job;
  bool is_from_options = false;  // It would be sent in a SubmitJobRequest, and not applied as a file.
};

// Replies with the "runs" of the pods with GPUs that run or are expected to. Only some are named.
struct ForecastRequest {
  static constexpr std::string_view kOp = "forecast";
  std::string ns;  // As in TopRequest.
};

// Replies with the "runs" that have ended on some nodes. Only those in the caller's bill are named.
struct PastRunsRequest {
  static constexpr std::string_view kOp = "pastRuns";
  std::string ns;
  std::string nodes;  // Joined by commas.
  std::int64_t from_ms = 0;
};

// Replies with an item for each alarm and subject that is firing, the most severe first, and with their "total".
struct FiringAlarmsRequest {
  static constexpr std::string_view kOp = "firingAlarms";
  std::string ns;
  std::string job;  // As in "job/train"; empty for all.
};

// The nodes, their GPUs and who holds them, and the queues.
struct TopRequest {
  static constexpr std::string_view kOp = "top";
  std::string ns;         // On a cluster, the reply names only this namespace's pods. Empty for all namespaces.
  bool host_use = false;  // On one server, whether to add the memory and CPU that each pod uses.
};

// Asks for the current GPU utilization.
struct UseRequest {
  static constexpr std::string_view kOp = "use";
  std::string ns;
  bool jobs = false;     // Also lists the jobs of `ns`.
  bool cards = false;    // Also lists the GPUs of all nodes.
  std::string node;      // Also lists the GPUs of this node.
  bool only_ns = false;  // The totals and their timeline are those of `ns`.
};

// How one job has used its GPUs over time.
struct JobUseRequest {
  static constexpr std::string_view kOp = "jobUse";
  std::string ns;
  std::string job;  // As in "job/train".
  std::string uid;
};

// Asks for GPU-hours and their cost. On a standalone server, only root sees other users' usage.
struct UsageRequest {
  static constexpr std::string_view kOp = "usage";
  std::string ns;
  std::string by;  // One key, or several joined by commas.
  Duration since{};
  std::int64_t from_ms = 0;   // Since 1970. If set, it takes the place of `since`.
  std::int64_t until_ms = 0;  // Zero for now.
};

// Replies with the Jobs that ended last as "items", the newest first, also those that have been pruned or deleted.
struct PastJobsRequest {
  static constexpr std::string_view kOp = "pastJobs";
  std::string ns;  // This, `name` and `user` are filters; empty matches all.
  std::string name;
  std::string user;
  std::int64_t from_ms = 0;
  std::int64_t limit = 100;
};

// Replies with Prometheus metrics in "text". This and the next two requests work only on a standalone server.
struct MetricsRequest {
  static constexpr std::string_view kOp = "metrics";
};

// The caller's past and running jobs as a trace, or everyone's for root.
struct ExportHistoryRequest {
  static constexpr std::string_view kOp = "history";
  std::optional<Duration> last;
};

// Exports the stored nodes and settings.
struct ExportClusterRequest {
  static constexpr std::string_view kOp = "cluster";
};

// Applies manifest files. Every object is validated before any is stored.
struct ApplyRequest {
  static constexpr std::string_view kOp = "apply";
  static constexpr bool kAddsWork = true;
  static constexpr bool kWrites = true;
  std::string ns;
  std::vector<Source> files;
};

// Creates the Job of `berth run`. On a server's socket it can carry the Job's standard input as a descriptor.
struct SubmitJobRequest {
  static constexpr std::string_view kOp = "submit";
  static constexpr bool kAddsWork = true;
  static constexpr bool kWrites = true;
  std::string ns;
  Value job;
  CallerContext caller;
  StringMap secret;        // On a cluster, the data of a Secret that has the Job's name and is deleted with it.
  std::string submission;  // See kSubmissionAnnotation.
  bool repeated = false;   // The request was sent before, and may have been carried out.
  Value input;             // With a descriptor: its "offset", or -1 for a pipe, and the bytes that are "unread".
  Strings snapshot;        // On a cluster: the parts of a gzipped tar of the working folder, each in base64.
};

// Each entry of the reply has "checkpoints", the place of that workload's checkpoints, if berth gave it one.
struct DeleteRequest {
  static constexpr std::string_view kOp = "delete";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
  bool force = false;
};

// Ends Jobs and pipeline runs, and keeps their records. The reply lists those that had not ended.
struct CancelRequest {
  static constexpr std::string_view kOp = "cancel";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
  bool interrupt = false;  // On a standalone server, sends the processes SIGINT instead of SIGTERM.
};

// Lets held workloads run. The reply lists those that were held.
struct ReleaseRequest {
  static constexpr std::string_view kOp = "release";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
};

// Keeps Jobs from starting pods. The reply lists those that had not ended and were not held.
struct HoldRequest {
  static constexpr std::string_view kOp = "hold";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
};

// Changes Jobs; an empty field changes nothing. The reply lists those that had not ended, each with a "note" or none.
struct SetRequest {
  static constexpr std::string_view kOp = "set";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
  std::optional<Duration> time;
  std::string priority;  // A class, or a number.
  std::string queue;
};

// Submits a copy of a Job that has ended. The reply is as to a SubmitJobRequest.
struct RerunRequest {
  static constexpr std::string_view kOp = "rerun";
  static constexpr bool kAddsWork = true;
  static constexpr bool kWrites = true;
  ObjectKey job;
  bool only_failed = false;
  StringMap dependencies;  // The annotations that name what the copy waits for.
};

// Sets whether nodes take new pods.
struct CordonRequest {
  static constexpr std::string_view kOp = "cordon";
  static constexpr bool kWrites = true;
  Strings nodes;
  bool cordoned = true;
};

// Lists the checkpoint folders that have outlived their jobs, as "items". This and the next work only on one server.
struct ListCheckpointsRequest {
  static constexpr std::string_view kOp = "checkpoints";
  std::string ns;  // Empty for all namespaces.
};

struct RemoveCheckpointsRequest {
  static constexpr std::string_view kOp = "removeCheckpoints";
  std::string ns;
  Strings names;  // Paths, ids, or the names of workloads.
};

struct LabelRequest {
  static constexpr std::string_view kOp = "label";
  static constexpr bool kWrites = true;
  std::vector<Selection> targets;
  StringMap set;
  Strings remove;
  bool overwrite = false;
};
// Fails if the request would change a label of the object without `overwrite`.
Status CheckOverwrite(const LabelRequest& request, const Value& object);

struct SubmitPipelineRequest {
  static constexpr std::string_view kOp = "submitPipeline";
  static constexpr bool kAddsWork = true;
  static constexpr bool kWrites = true;
  std::string ns;
  Value run;
  CallerContext caller;
};

struct RetryPipelineRequest {
  static constexpr std::string_view kOp = "retryPipeline";
  static constexpr bool kAddsWork = true;
  static constexpr bool kWrites = true;
  std::string ns;
  std::string name;
  CallerContext caller;
};

// Asks for the config of the new-notebook form, and for the free capacity for each hardware profile.
struct OfferNotebooksRequest {
  static constexpr std::string_view kOp = "offerNotebooks";
  std::string ns;
  Strings profiles;
};

// Creates a Notebook. Replies with "warnings".
struct SubmitNotebookRequest {
  static constexpr std::string_view kOp = "submitNotebook";
  static constexpr bool kAddsWork = true;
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
  std::string path;  // On a standalone server, a new PATH for a notebook that could not start.
};

// Lists the workspaces that no notebook has, as "items".
struct ListWorkspacesRequest {
  static constexpr std::string_view kOp = "workspaces";
  std::string ns;  // Empty for all namespaces.
};

// Removes a notebook's workspace folder or PVC, unless a notebook still uses it. "removed" says whether one existed.
struct RemoveWorkspaceRequest {
  static constexpr std::string_view kOp = "removeWorkspace";
  std::string ns;
  std::string claim;
  std::string owner;  // On a standalone server, "UID:GID" of the folder's owner. Empty for the caller.
};

// Creates a ModelServer or a ModelKey. Replies with its entry, and "warnings".
struct SubmitModelRequest {
  static constexpr std::string_view kOp = "submitModel";
  static constexpr bool kAddsWork = true;
  static constexpr bool kWrites = true;
  std::string ns;
  Value object;
  CallerContext caller;   // Empty if the template is one that is stored already.
  bool replaces = false;  // The ModelServer must exist, and gets this spec.
};

using Request =
    std::variant<GetRequest, JobPageRequest, AdviseRequest, TopRequest, UseRequest, JobUseRequest, UsageRequest,
                 MetricsRequest, ExportHistoryRequest, ExportClusterRequest, ApplyRequest, SubmitJobRequest,
                 DeleteRequest, CancelRequest, ReleaseRequest, ListCheckpointsRequest, RemoveCheckpointsRequest,
                 LabelRequest, SubmitPipelineRequest, RetryPipelineRequest, OfferNotebooksRequest,
                 SubmitNotebookRequest, SwitchNotebookRequest, RemoveWorkspaceRequest, PastJobsRequest, HoldRequest,
                 SetRequest, RerunRequest, CordonRequest, SubmitModelRequest, PreviewRequest, ForecastRequest,
                 PastRunsRequest, FiringAlarmsRequest, ListWorkspacesRequest>;

// The requests below need the Unix socket itself: they block on it, pass file descriptors, or rely on the peer's UID.

// Replies with the "object" (null once deleted) and its "pods" (for a PipelineRun, its steps). The first reply comes at
// once, and each later one after a change or when the timeout `patience` expires.
// A watch of a Job of `berth run` can carry its standard input, for a server that has restarted.
struct WatchRequest {
  static constexpr std::string_view kOp = "watch";
  ObjectKey key;
  std::string uid;  // Empty to watch whichever object has this key now.
  bool pods = false;
  Duration patience{};
  bool only_changed_pods = false;  // Of a Job. Later replies on the connection may then leave out the other pods.
};

// Replies with the descriptor of the log of one run of a pod.
struct LogRequest {
  static constexpr std::string_view kOp = "log";
  std::string ns;
  std::string name;
  std::int64_t run = 0;
};

// Runs a command in a container. Carries stdin, stdout and stderr as descriptors; replies with "exitCode" at the end.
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
  bool only_url = false;  // Replies with the dashboard's "url" alone.
};

using SocketRequest = std::variant<Request, WatchRequest, LogRequest, ExecRequest, ReachNotebookRequest, SignInRequest>;

// A member of any reply on the socket: a fault of the server's, such as a full disk, that every user should hear of.
inline constexpr const char* kServerFault = "serverFault";

// Kubernetes passes a webhook's warnings on as plain text. berth's warnings begin with kWebhookPrefix, followed by
// kNotePrefix if they are only informational.
inline constexpr std::string_view kWebhookPrefix = "berth: ";
inline constexpr std::string_view kNotePrefix = "note: ";

// EntryOf() gives an object's key and UID as listed in the reply to a write. KeyIn() reads the key back.
Value EntryOf(const Value& object);
ObjectKey KeyIn(const Value& entry);

// A request as JSON: "op", and a member for each field. Fields of nested structs are flattened into the top level.
Value WriteRequest(const SocketRequest& request);
Result<SocketRequest> ReadRequest(const Value& json);

}  // namespace berth::inline api
