// Asks the controller where and when a Job would start.
#include "client/cluster/kube_backend.h"
#include "document/json.h"
#include "manifest/core/attempts.h"
#include "workloads/sets.h"

namespace berth::client {

Result<Value> KubeBackend::Answer(const PreviewRequest& request) {
  Value job = request.job;
  const std::string ns = KeyOf(job).ns;
  NamePriority(api_, job);
  const kube::ApiReply tried =
      api_.Exchange(kube::Writing("POST", kube::PathOf(ObjectKey{"Job", ns}) + "?dryRun=All", job));
  BERTH_TRY(tried.Parsed());
  // The checkpoint volume may decide the node. For a Job from a file, the webhook adds it to each pod.
  if (request.is_from_options) {
    PlaceCheckpoints(api_, ns, job);
  } else {
    const std::string place = AnnotationOf(workloads::SamplePodOf(job), kCheckpointAnnotation);
    manifest::PrepareForAttempts(job.At("spec").At("template"), place);
  }
  // The Job travels in the address, so it goes without its longest parts, which decide nothing.
  RemoveAnnotation(job, kArgumentsAnnotation);
  for (Value& container : job.At("spec").At("template").At("spec").At("containers").items()) {
    for (const char* part : {"command", "args", "env"}) container.Erase(part);
  }
  const std::string token = BERTH_TRY(FetchUsageToken(ns));
  Value preview = BERTH_TRY(
      AskController(fmt::format("preview?job={}&token={}", net::EscapeForUrl(ToJson(job)), net::EscapeForUrl(token))));
  preview.At("warnings") = Value::Of(WarningsOf(tried));
  return preview;
}

}  // namespace berth::client
