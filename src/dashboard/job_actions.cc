#include "dashboard/job_actions.h"

#include "api/field.h"
#include "base/secrets.h"
#include "checks/checks.h"
#include "client/reruns.h"
#include "document/json.h"
#include "report/advice.h"
#include "workloads/owner.h"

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

Result<Value> JobOfOrder(const JobMaker& make_job, const std::string& ns, const Value& order) {
  BERTH_TRY(CheckMembers(order, {"file", "options", "command", "folder"}));
  if (order["file"].is_null()) {
    Value job = BERTH_TRY(make_job(order["options"].AsStringMap(), order["command"].text(), order["folder"].text()));
    job.At("metadata").At("namespace") = ns;
    return job;
  }
  Findings findings;
  const Loaded loaded = checks::Load({{"the file", order["file"].text()}}, ns, findings);
  if (!findings.has_error()) checks::CheckManifests(loaded.manifests, {}, findings);
  if (findings.has_error()) return Fail("{}", Join(findings.Lines(), "\n"));
  if (loaded.manifests.size() != 1 || KeyOf(loaded.manifests.front().object).kind != "Job" || !loaded.skipped.empty())
    return Fail("the file must hold one Job, and nothing else");
  const Value& job = loaded.manifests.front().object;
  if (KeyOf(job).ns != ns) return Fail("the file is for namespace {}; choose that one, or leave it out", KeyOf(job).ns);
  return job;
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

Result<Value> SubmitOrder(client::Client& client, const JobMaker& make_job, const std::string& ns, const Value& order) {
  Value job = BERTH_TRY(JobOfOrder(make_job, ns, order));
  if (!order["file"].is_null()) return CreateJobFromManifest(client, ns, std::move(job));
  const Value entry =
      BERTH_TRY(client.Call(SubmitJobRequest{.ns = ns, .job = job, .submission = MakeSecret().substr(0, 32)}));
  return DescribeNewJob(entry, entry["warnings"]);
}

Result<Value> PreviewOrder(client::Client& client, const JobMaker& make_job, const std::string& ns,
                           const Value& order) {
  const Value job = BERTH_TRY(JobOfOrder(make_job, ns, order));
  Value preview = BERTH_TRY(client.Call(PreviewRequest{job, order["file"].is_null()}));
  const Value waiting = preview["waiting"];
  preview.At("reason") = waiting["reason"].text();
  Strings sentences = Split(report::FormatAdvice(preview, SystemClock().Now(), report::Medium::kPage), '\n');
  std::erase_if(sentences, [&](const std::string& sentence) {
    return sentence.empty() || Contains({"", "Preempting"}, waiting["reason"].text());
  });
  Findings ignored;
  const workloads::OwnerSpec spec = workloads::ReadOwner(Field(job, ignored));
  return Value::Map({{"reason", waiting["reason"].text()},
                     {"message", waiting["message"].text()},
                     {"sentences", Value::Of(sentences)},
                     {"warnings", Value::List(preview["warnings"].items())},
                     {"likelyStart", preview["likelyStart"]["time"].text()},
                     {"nodes", Value::List(preview["nodes"].items())},
                     {"ofFirstPod", !spec.gang && workloads::WantedPods(spec, 0) > 1}});
}

Result<Value> ChangeJob(client::Client& client, const Selection& job, const Value& changes) {
  BERTH_TRY(CheckMembers(changes, {"time", "priority", "queue"}));
  SetRequest request{.targets = {job}, .priority = changes["priority"].text(), .queue = changes["queue"].text()};
  if (!changes["time"].is_null()) request.time = BERTH_TRY(ParseDuration(changes["time"].text()));
  if (client.address().cluster && ParseInt(request.priority))
    return Fail("on a cluster a priority is a class, not a number");
  if (request.time == Duration(0)) return Fail("the time must be over 0");
  if (BERTH_TRY(client.Call(request))["objects"].items().empty())
    return Fail(ErrorCode::kConflict, "job/{} has ended", job.names.front());
  return Value::Map();
}

Result<Value> RerunJob(client::Client& client, const Value& job, const Value& options) {
  BERTH_TRY(CheckMembers(options, {"failed"}));
  if (!options["failed"].is_null() && !Contains({"true", "false"}, options["failed"].text()))
    return Fail("\"failed\" must be true or false");
  const Value entry = BERTH_TRY(client::Reruns(client).Submit(job, options["failed"].IsTrue()));
  return DescribeNewJob(entry, entry["warnings"]);
}

}  // namespace berth::dashboard
