// KServe's InferenceService. Each component runs as a Deployment, and a predictor on several nodes as two.
#include <algorithm>

#include "manifest/core/pod.h"
#include "workloads/parents.h"

namespace berth::workloads::kinds::inference_service {
namespace {

// The fields of a component that are fields of its pods too.
constexpr std::array kPodFieldsOfComponent{"containers", "initContainers",   "nodeSelector",
                                           "affinity",   "tolerations",      "priorityClassName",
                                           "volumes",    "runtimeClassName", "topologySpreadConstraints"};

Value MakeDeployment(const Field& service, const std::string& name, const Field& component, std::int64_t replicas) {
  Value pod = Value::Map({{"metadata", Value::Map()}, {"spec", Value::Map()}});
  pod.set_position(component.value().position());
  for (const char* part : {"labels", "annotations"}) {
    MergeMap(pod.At("metadata"), part, service.value()["metadata"][part]);
    MergeMap(pod.At("metadata"), part, component.value()[part]);
  }
  if (!name.starts_with("predictor")) RemoveAnnotation(pod, kProfileAnnotation);
  SetLabel(pod, manifest::kInferenceServiceLabel, KeyOf(service.value()).name);
  for (const char* field : kPodFieldsOfComponent) {
    if (component[field]) pod.At("spec").At(field) = component[field].value();
  }
  // The model's container is under `model`, or under the name of its framework.
  Value server = Value::Map({{"name", "kserve-container"}});
  for (const Value& member : component.value().items()) {
    if (member["resources"].is_map()) server.At("resources") = member["resources"];
  }
  std::vector<Value>& containers =
      (pod.At("spec").At("containers") = Value::List(pod["spec"]["containers"].items())).items();
  if (containers.empty() || !server["resources"].is_null()) containers.insert(containers.begin(), std::move(server));
  for (Value& container : containers) {
    if (container["name"].is_null()) container.At("name") = "kserve-container";
  }
  Value deployment =
      MakeChild(service, "apps/v1", "Deployment", Value::Map({{"replicas", replicas}, {"template", pod}}));
  deployment.At("metadata").At("name") = KeyOf(service.value()).name + "-" + name;
  return deployment;
}

// A head and its workers. With `pipelineParallelSize` nodes, each has `tensorParallelSize` GPUs.
std::vector<Value> MakeMultiNodePredictor(const Field& service, const Field& predictor) {
  const Field workers = predictor["workerSpec"];
  const std::int64_t stages = workers["pipelineParallelSize"].Integer(1, manifest::kMaxReplicas).value_or(1);
  const std::int64_t gpus = workers["tensorParallelSize"].Integer(1, manifest::kMaxReplicas).value_or(1);
  std::vector<Value> both{MakeDeployment(service, "predictor", predictor, 1),
                          MakeDeployment(service, "predictor-worker", workers, 0)};
  const auto server_of = [](Value& deployment) -> Value& {
    return deployment.At("spec").At("template").At("spec").At("containers").items().front();
  };
  // Where the workers state their GPUs, KServe takes as many nodes as those require.
  const std::int64_t each = std::max<std::int64_t>(server_of(both.back())["resources"]["limits"][kGpu].AsInt(gpus), 1);
  const std::int64_t nodes = std::min((stages * gpus + each - 1) / each, manifest::kMaxReplicas);
  both.back().At("spec").At("replicas") = nodes - 1;
  for (Value& deployment : both) {
    SetLabel(deployment.At("spec").At("template"), manifest::kInferenceGenerationLabel, "1");
    Value& server = server_of(deployment);
    if (server["resources"]["limits"][kGpu].is_null()) server.At("resources").At("limits").At(kGpu) = each;
    server.At("env").Append(
        Value::Map({{"name", manifest::kInferenceNodesVariable}, {"value", std::to_string(nodes)}}));
  }
  return both;
}

class InferenceService final : public ParentIntegration {
 public:
  InferenceService()
      : ParentIntegration({.kind = "InferenceService",
                           .api_versions = "serving.kserve.io/v1beta1",
                           .aliases = "inferenceservices isvc",
                           .name_label = manifest::kInferenceServiceLabel,
                           .is_service = true,
                           .child_kind = "Deployment",
                           .makes_children_on_demand = true}) {}

  [[nodiscard]] std::vector<Value> MakeChildren(const Field& parent, const FindObject& /*find*/) const override {
    const Field spec = parent["spec"].Required();
    const Field predictor = spec["predictor"].Required();
    std::vector<Value> children;
    if (predictor["workerSpec"]) children = MakeMultiNodePredictor(parent, predictor);
    for (const char* name : {"predictor", "transformer", "explainer"}) {
      const Field component = spec[name];
      if (!component || component["workerSpec"]) continue;
      const std::int64_t least = component["minReplicas"].Integer(0, manifest::kMaxReplicas).value_or(1);
      children.push_back(MakeDeployment(parent, name, component, std::max<std::int64_t>(least, 1)));
    }
    return children;
  }
};

}  // namespace

const Integration& Get() {
  static const InferenceService kIntegration;
  return kIntegration;
}

}  // namespace berth::workloads::kinds::inference_service
