#include "standalone/pending_notices.h"

#include "api/requests.h"
#include "api/submitter.h"
#include "standalone/environment.h"
#include "standalone/pod_edits.h"
#include "workloads/notices.h"

namespace berth::standalone {
namespace {

void StoreNotice(store::Store& store, const Value& job, const char* event, const std::string& why) {
  if (!workloads::WantsNotice(job, event)) return;
  const Value caller = store.Get(CallerContextKey(UidOf(job))).value_or(Value());
  Value environment = caller.is_null() ? Value::Of(LoginEnvironment(SubmittingUserOf(job).uid)) : caller["environment"];
  environment.At(workloads::kEventVariable) = event;
  environment.At(workloads::kNoticeVariable) = workloads::WriteNotice(KeyOf(job), event, why);
  environment.At(workloads::kNotifyVariable) = AnnotationOf(job, kNotifyAnnotation);
  environment.At("BERTH_JOB") = KeyOf(job).name;
  environment.At("CUDA_VISIBLE_DEVICES") = "";
  store.Put(Value::Map({{"kind", kNoticeKind},
                        {"metadata", Value::Map({{"name", fmt::format("{}-{}", UidOf(job), event)}})},
                        {"job", EntryOf(job)},
                        {"user", AnnotationOf(job, kUserAnnotation)},
                        {"folder", caller.is_null() ? "/" : caller["folder"]},
                        {"umask", caller["umask"].AsInt(022)},
                        {"environment", std::move(environment)}}));
}

}  // namespace

void StoreNotices(store::Store& store, const Value& old_status, const Value& job) {
  const Value& status = job["status"];
  if (old_status["startTime"].is_null() && !status["startTime"].is_null() && status["attempts"].is_null())
    StoreNotice(store, job, workloads::kStartEvent, "");
  if (old_status["endTime"].is_null() && HasFinished(job))
    StoreNotice(store, job, HasSucceeded(job) ? workloads::kEndEvent : workloads::kFailureEvent,
                workloads::EndingOf(job).message);
}

}  // namespace berth::standalone
