#include "workloads/torchrun_job.h"

#include "api/object.h"
#include "manifest/core/pod_additions.h"
#include "model/fabric.h"

namespace berth::workloads {

void SpreadOverNodes(Value& job, std::int64_t nodes, const std::string& processes) {
  const Value own = Value::Map({{kRanksLabel, KeyOf(job).name}});
  Annotate(job, kNodesAnnotation, std::to_string(nodes));
  Value& spec = job.At("spec");
  spec.At("completionMode") = "Indexed";
  spec.At("completions") = nodes;
  spec.At("parallelism") = nodes;
  Value& pod = spec.At("template");
  Annotate(pod, kNodesAnnotation, std::to_string(nodes));
  pod.At("metadata").At("labels").At(kRanksLabel) = own[kRanksLabel];
  pod.At("spec")
      .At("affinity")
      .At("podAntiAffinity")
      .At("requiredDuringSchedulingIgnoredDuringExecution")
      .Append(Value::Map({{"labelSelector", Value::Map({{"matchLabels", own}})}, {"topologyKey", kHostnameLabel}}));
  for (const char* name : {"PET_NNODES", "NNODES"}) manifest::AddVariable(pod, name, std::to_string(nodes));
  for (const char* name : {"PET_NODE_RANK", "NODE_RANK"})
    manifest::AddVariableFromAnnotation(pod, name, kIndexAnnotation);
  manifest::AddVariable(pod, "PET_NPROC_PER_NODE", processes);
}

std::int64_t CountRanks(const Value& job) { return ParseInt(AnnotationOf(job, kNodesAnnotation)).value_or(0); }

void SetRendezvous(Value& job, const std::string& address, int port) {
  Value& pod = job.At("spec").At("template");
  for (const char* name : {"PET_MASTER_ADDR", "MASTER_ADDR"}) manifest::AddVariable(pod, name, address);
  for (const char* name : {"PET_MASTER_PORT", "MASTER_PORT"}) manifest::AddVariable(pod, name, std::to_string(port));
}

}  // namespace berth::workloads
