#include "manifest/kueue/topology_request.h"

#include <algorithm>

#include "api/object.h"
#include "document/json.h"
#include "manifest/core/metadata.h"
#include "manifest/core/pod.h"

namespace berth::manifest {
namespace {

constexpr std::string_view kPrefix = "kueue.x-k8s.io/podset-";

void CheckLevel(const std::string& level, const Field& where) {
  if (const Status valid = CheckLabel(level, ""); !valid)
    where.Error("a level is a node label, and " + valid.error().message);
}

std::string ReadLevel(const Field& field) {
  std::string level = field.Text();
  if (field) CheckLevel(level, field);
  return level;
}

std::vector<FabricSlice> ReadLayers(const Field& text) {
  constexpr size_t kMaxLayers = 3;
  const Value layers = ParseJson(text.Text()).value_or(Value());
  std::vector<FabricSlice> slices;
  for (const Value& layer : layers.items()) {
    const std::int64_t size = layer["size"].AsInt();
    if (size < 1 || size > kMaxReplicas || slices.size() == kMaxLayers) break;
    CheckLevel(layer["topology"].text(), text);
    if (!slices.empty() && slices.back().size % size != 0) {
      text.Error("each size must divide the one before; list the widest level first");
      return {};
    }
    slices.push_back({layer["topology"].text(), size});
  }
  if (layers.is_list() && !slices.empty() && slices.size() == layers.items().size()) return slices;
  text.Error(R"(this takes one to three layers, as in [{"topology": "example.com/rack", "size": 4}])");
  return {};
}

std::vector<FabricSlice> ReadSlices(const Field& annotations) {
  const Field level = annotations[kSliceLevelAnnotation];
  const Field size = annotations[kSliceSizeAnnotation];
  if (const Field layers = annotations["kueue.x-k8s.io/podset-slice-required-topology-constraints"]) {
    if (level || size)
      layers.Error("this takes the place of podset-slice-required-topology and its size; remove those");
    return ReadLayers(layers);
  }
  if (level && size) return {{ReadLevel(level), size.Integer(1, kMaxReplicas).value_or(1)}};
  if (level) level.Error(fmt::format("this needs {}; add it", kSliceSizeAnnotation));
  if (size) size.Error(fmt::format("this needs {}; add it", kSliceLevelAnnotation));
  return {};
}

}  // namespace

Topology ReadTopology(const Field& object) {
  constexpr size_t kMaxLevels = 16;
  object["spec"].Expect("levels");
  const Field list = object["spec"]["levels"].Required();
  Topology topology;
  Strings& levels = topology.levels;
  for (const Field& entry : list.Items()) {
    entry.Expect("nodeLabel");
    const std::string level = ReadLevel(entry["nodeLabel"].Required());
    if (Contains(levels, level)) entry.Error(fmt::format("the level {} is listed twice; remove one", Quoted(level)));
    if (Contains(levels, kHostnameLabel))
      entry.Error(fmt::format("{} must come last; list the widest level first", kHostnameLabel));
    if (levels.size() == kMaxLevels) {
      entry.Error(fmt::format("a Topology has at most {} levels; remove some", kMaxLevels));
      break;
    }
    levels.push_back(level);
  }
  if (list && levels.empty()) list.Error("a Topology needs a level; add a nodeLabel");
  return topology;
}

std::optional<TopologyRequest> ReadTopologyRequest(const Field& annotations) {
  static const Strings kKnown = Words(
      "required-topology preferred-topology unconstrained-topology group-name slice-size slice-required-topology "
      "slice-required-topology-constraints");
  bool any = false;
  for (const Field& annotation : annotations.Members()) {
    if (!annotation.name().starts_with(kPrefix)) continue;
    any = true;
    if (const std::string_view rest = annotation.name().substr(kPrefix.size()); !Contains(kKnown, rest)) {
      const auto meant = Nearest(rest, kKnown);
      if (meant) {
        annotation.Error(fmt::format("berth knows no annotation {}; did you mean \"{}{}\"?", Quoted(annotation.name()),
                                     kPrefix, *meant));
      } else {
        annotation.WarnUnhonoured("the pods are placed without it");
      }
    }
  }
  if (!any) return std::nullopt;
  const Field required = annotations["kueue.x-k8s.io/podset-required-topology"];
  const Field preferred = annotations["kueue.x-k8s.io/podset-preferred-topology"];
  const std::string group = annotations["kueue.x-k8s.io/podset-group-name"].Text();
  TopologyRequest topology_request{.pod_set_group = group.empty() ? "" : "group " + group,
                                   .level = ReadLevel(required ? required : preferred),
                                   .required = static_cast<bool>(required),
                                   .unconstrained = annotations["kueue.x-k8s.io/podset-unconstrained-topology"].Flag(),
                                   .slices = ReadSlices(annotations)};
  if ((required && preferred) || (topology_request.unconstrained && (required || preferred)))
    (preferred ? preferred : required)
        .Error("a pod has a required, a preferred or an unconstrained topology; keep one");
  return topology_request;
}

}  // namespace berth::manifest
