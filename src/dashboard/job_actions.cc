#include "dashboard/job_actions.h"

#include "api/field.h"
#include "client/reruns.h"
#include "document/json.h"

namespace berth::dashboard {
namespace {

Value DescribeNewJob(const Value& entry, const Value& warnings) {
  return Value::Map({{"namespace", entry["namespace"]},
                     {"name", entry["name"]},
                     {"uid", entry["uid"]},
                     {"warnings", Value::List(warnings.items())}});
}

Status CheckMembers(const Value& body, const Strings& known) {
  for (const Value::Key& key : body.keys()) {
    if (!Contains(known, key.name))
      return Fail("the body cannot have {}; it takes {}", Quoted(key.name), Join(known, ", "));
  }
  return {};
}

}  // namespace

Result<Value> CreateJobFromManifest(client::Client& client, const std::string& ns, Value job) {
  const ObjectKey key = KeyOf(job);
  if (key.kind != "Job" || job["apiVersion"].text() != "batch/v1")
    return Fail("the body must be a Job, with apiVersion batch/v1");
  if (!key.ns.empty() && key.ns != ns) return Fail("the Job's namespace is not that of the path");
  if (!key.name.empty() && client.GetOne({key.kind, ns, key.name}))
    return Fail(ErrorCode::kConflict, "{} exists; use another name", key.Title());
  job.At("metadata").At("namespace") = ns;
  const Value reply = BERTH_TRY(client.Call(ApplyRequest{ns, {{"job", ToJson(job)}}}));
  if (reply["objects"].items().empty()) return Fail("{}", Join(reply["findings"].AsStrings(), "; "));
  return DescribeNewJob(reply["objects"].items().front(), reply["findings"]);
}

Result<Value> ChangeJob(client::Client& client, const ObjectKey& job, const Value& changes) {
  BERTH_TRY(CheckMembers(changes, {"time", "priority", "queue"}));
  SetRequest request{
      .targets = {Selection::Of(job)}, .priority = changes["priority"].text(), .queue = changes["queue"].text()};
  if (!changes["time"].is_null()) request.time = BERTH_TRY(ParseDuration(changes["time"].text()));
  if (request.time == Duration(0)) return Fail("the time must be over 0");
  if (BERTH_TRY(client.Call(request))["objects"].items().empty())
    return Fail(ErrorCode::kConflict, "{} has ended", job.Title());
  return Value::Map();
}

Result<Value> RerunJob(client::Client& client, const ObjectKey& job, const Value& options) {
  BERTH_TRY(CheckMembers(options, {"failed"}));
  if (!options["failed"].is_null() && !Contains({"true", "false"}, options["failed"].text()))
    return Fail("\"failed\" must be true or false");
  const Value entry =
      BERTH_TRY(client::Reruns(client).Submit(BERTH_TRY(client.GetOne(job)), options["failed"].IsTrue()));
  return DescribeNewJob(entry, entry["warnings"]);
}

}  // namespace berth::dashboard
