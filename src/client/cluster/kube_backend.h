// Answers requests using a Kubernetes cluster, with the user's own credentials. Only the advice of `why` and the totals
// of `top` come from berth's controller, and utilization from its monitor.
#pragma once

#include <memory>

#include "api/backend.h"
#include "kube/resources.h"

namespace berth::client {

// The warnings that came with a reply, without kWebhookPrefix.
Strings WarningsOf(const kube::ApiReply& reply);

// --priority names a WorkloadPriorityClass or a PriorityClass. The latter goes in the pod's priorityClassName.
void NamePriority(kube::Api& api, Value& job);

// Returns whether the job has checkpoint storage. In the default claim, a later Job of the same name gets a new folder.
bool PlaceCheckpoints(kube::Api& api, const std::string& ns, Value& job);

class KubeBackend final : public Backend {
 public:
  explicit KubeBackend(std::shared_ptr<kube::Session> session) : session_(std::move(session)), api_(*session_, 4) {}

  Result<Value> Answer(const GetRequest& request) override;
  Result<Value> Answer(const JobPageRequest& request) override;
  Result<Value> Answer(const AdviseRequest& request) override;
  Result<Value> Answer(const TopRequest& request) override;
  Result<Value> Answer(const UseRequest& request) override;
  Result<Value> Answer(const JobUseRequest& request) override;
  Result<Value> Answer(const UsageRequest& request) override;
  Result<Value> Answer(const MetricsRequest& request) override;
  Result<Value> Answer(const ExportHistoryRequest& request) override;
  Result<Value> Answer(const ExportClusterRequest& request) override;
  Result<Value> Answer(const ApplyRequest& request) override;
  Result<Value> Answer(const SubmitJobRequest& request) override;
  Result<Value> Answer(const DeleteRequest& request) override;
  Result<Value> Answer(const CancelRequest& request) override;
  Result<Value> Answer(const ReleaseRequest& request) override;
  Result<Value> Answer(const ListCheckpointsRequest& request) override;
  Result<Value> Answer(const RemoveCheckpointsRequest& request) override;
  Result<Value> Answer(const LabelRequest& request) override;
  Result<Value> Answer(const SubmitPipelineRequest& request) override;
  Result<Value> Answer(const RetryPipelineRequest& request) override;
  Result<Value> Answer(const OfferNotebooksRequest& request) override;
  Result<Value> Answer(const SubmitModelRequest& request) override;
  Result<Value> Answer(const SubmitNotebookRequest& request) override;
  Result<Value> Answer(const SwitchNotebookRequest& request) override;
  Result<Value> Answer(const RemoveWorkspaceRequest& request) override;
  Result<Value> Answer(const PastJobsRequest& request) override;
  Result<Value> Answer(const HoldRequest& request) override;
  Result<Value> Answer(const SetRequest& request) override;
  Result<Value> Answer(const RerunRequest& request) override;
  Result<Value> Answer(const CordonRequest& request) override;
  Result<Value> Answer(const PreviewRequest& request) override;
  Result<Value> Answer(const ForecastRequest& request) override;
  Result<Value> Answer(const PastRunsRequest& request) override;
  Result<Value> Answer(const FiringAlarmsRequest& request) override;
  Result<Value> Answer(const ListWorkspacesRequest& request) override;

  // Answers a WatchRequest without waiting for a change. Returns nothing while the cluster is unreachable.
  Result<std::optional<Value>> Look(const WatchRequest& request);
  // The caller's name, as the cluster knows it.
  Result<std::string> FetchUserName();
  // The caller's "username" and "groups".
  Result<Value> FetchUser();

  kube::Api& api() { return api_; }
  const std::string& BerthsNamespace();
  // Sends a request to berth's controller. `route` is the path after /api/v1/.
  Result<Value> AskController(const std::string& route);

 private:
  Result<std::vector<Value>> Select(const std::vector<Selection>& selections);
  Result<std::vector<Value>> PodsOf(const ObjectKey& owner, const std::string& uid, const Value& selector);
  Status AddStatuses(std::vector<Value>& objects, const std::string& ns, bool with_places);
  void AddPlaces(const std::vector<std::pair<const Value*, Value*>>& pods_and_workloads);
  // Creates a Job with the Service, the Secrets and the Jobs for notices that it needs. Returns its entry.
  Result<Value> CreateJob(const SubmitJobRequest& request, const Value& job);
  // See controller::SignUsageToken().
  Result<std::string> FetchUsageToken(const std::string& ns);
  Result<Value> AskMonitor(const Request& request);
  [[nodiscard]] tl::unexpected<Error> ServerOnly() const;

  std::shared_ptr<kube::Session> session_;
  kube::Api api_;
  std::string berths_namespace_;
};

}  // namespace berth::client
