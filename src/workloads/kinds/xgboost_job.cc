// Kubeflow's XGBoostJob.
#include "workloads/kubeflow_job.h"

namespace berth::workloads::kinds::xgboost_job {
namespace {

class XgboostJob final : public KubeflowJob {
 public:
  XgboostJob()
      : KubeflowJob({.kind = "XGBoostJob", .api_versions = "kubeflow.org/v1", .aliases = "xgboostjobs"},
                    "xgbReplicaSpecs", "Master Worker", "") {}
};

}  // namespace

const Integration& Get() {
  static const XgboostJob kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::xgboost_job
