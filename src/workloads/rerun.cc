#include "workloads/rerun.h"

#include "document/json.h"
#include "workloads/dependencies.h"
#include "workloads/lifecycle.h"
#include "workloads/owner.h"
#include "workloads/sweep.h"
#include "workloads/torchrun_job.h"

namespace berth::workloads {
namespace {

void RenameRanks(Value& copy) {
  Value& pod = copy.At("spec").At("template");
  pod.At("spec").At("affinity").Erase("podAntiAffinity");
  for (Value& container : pod.At("spec").At("containers").items()) {
    std::erase_if(container.At("env").items(),
                  [](const Value& variable) { return variable["name"].text().find("MASTER_") != std::string::npos; });
  }
  SpreadOverNodes(copy, CountRanks(copy), "auto");
}

// Undoes what Kubernetes and berth have written in the spec.
void RestoreSpec(const Value& job, Value& spec) {
  const Value overwritten = ParseJson(AnnotationOf(job, kOverwrittenAnnotation)).value_or(Value());
  for (const Value::Key& key : overwritten.keys()) spec.At(key.name) = overwritten[key.name];
  if (const auto limit = ParseInt(AnnotationOf(job, kDeadlineAnnotation))) spec.At("activeDeadlineSeconds") = *limit;
  if (spec["activeDeadlineSeconds"].is_null()) spec.Erase("activeDeadlineSeconds");
  for (const char* key : {"selector", "manualSelector", "suspend"}) spec.Erase(key);
}

}  // namespace

Result<Value> CopyForRerun(const Value& job, const std::string& name, const RerunRequest& request) {
  const bool only_failed = request.only_failed;
  const ObjectKey key = KeyOf(job);
  if (key.kind != "Job" || OwnerOf(job))
    return Fail("{} cannot be run again; only a Job that has no owner can", key.Title());
  if (!HasFinished(job)) return Fail("{0} has not ended; wait for it, or `berth cancel {0}` first", key.Title());
  if (only_failed && HasSucceeded(job)) return Fail("{} has succeeded, so nothing of it is left to run", key.Title());
  if (job["spec"]["template"]["spec"]["containers"].items().front()["tty"].IsTrue())
    return Fail("{} ran on a terminal; start another with `berth run -it`", key.Title());
  Value copy = Value::Map({{"apiVersion", "batch/v1"},
                           {"kind", "Job"},
                           {"metadata", Value::Map({{"name", name}, {"namespace", key.ns}})},
                           {"spec", job["spec"]}});
  for (const char* part : {"labels", "annotations"})
    copy.At("metadata").At(part) = Value::Of(job["metadata"][part].AsStringMap());
  for (const char* annotation : ReservedAnnotations()) RemoveAnnotation(copy, annotation);
  for (const char* annotation : kDependencyAnnotations) {
    RemoveAnnotation(copy, annotation);
    if (request.dependencies.contains(annotation)) Annotate(copy, annotation, request.dependencies.at(annotation));
  }
  Annotate(copy, kFirstRunAnnotation, FirstRunOf(job));
  for (const char* annotation :
       {kResumeAnnotation, kHoldAnnotation, "kubectl.kubernetes.io/last-applied-configuration"})
    RemoveAnnotation(copy, annotation);
  RestoreSpec(job, copy.At("spec"));
  for (Value* labelled : {&copy, &copy.At("spec").At("template")}) {
    for (const char* label :
         {"job-name", "controller-uid", "batch.kubernetes.io/job-name", "batch.kubernetes.io/controller-uid"}) {
      if (!LabelOf(*labelled, label).empty()) labelled->At("metadata").At("labels").Erase(label);
    }
  }
  if (CountRanks(copy) > 0) RenameRanks(copy);
  Findings ignored;
  if (const OwnerSpec spec = ReadOwner(Field(copy, ignored)); only_failed && spec.indexed && !spec.gang) {
    const IndexSet left = UnfinishedIndexesOf(job);
    if (left.Format().size() + AnnotationOf(job, kArgumentsAnnotation).size() > kMaxSweepBytes)
      return Fail("the list of its failed indexes is over the limit of {} KiB; run parts of it with --array",
                  kMaxSweepBytes / 1024);
    SetIndexes(copy, left, spec.parallelism);
  }
  return copy;
}

std::string FirstRunOf(const Value& job) {
  const std::string& first = AnnotationOf(job, kFirstRunAnnotation);
  return first.empty() ? UidOf(job) : first;
}

std::string NameOfRerun(const Value& job, std::int64_t number) {
  const size_t longest = CountRanks(job) > 0 ? 38 : 46;  // The name is part of its pods' host names.
  std::string stem = KeyOf(job).name;
  stem.resize(std::min(stem.rfind("-rerun-"), stem.size()));
  if (stem.size() > longest) {
    // Long names mostly differ at their ends.
    stem.erase(longest / 2, stem.size() - longest);
    std::ranges::replace(stem, '.', '-');
  }
  return fmt::format("{}-rerun-{}", stem, number);
}

}  // namespace berth::workloads
