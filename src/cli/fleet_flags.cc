#include "cli/fleet_flags.h"

#include <set>

#include "manifest/core/pod_additions.h"
#include "model/gpu_names.h"
#include "model/mig.h"
#include "model/node.h"

namespace berth::cli {

namespace {

std::string ListSome(const std::set<std::string>& names) {
  constexpr size_t kMaxListed = 20;
  Strings listed(names.begin(), names.end());
  listed.resize(std::min(listed.size(), kMaxListed));
  return names.empty() ? "none" : Join(listed, ", ") + (names.size() > kMaxListed ? " and more" : "");
}

Status CheckModels(client::Client& client, const Strings& models, const Value& nodes) {
  std::set<std::string> known;
  for (const Value& node : nodes.items()) {
    known.insert(ShortNameOfGpu(node["product"].text()));
    for (const Value& card : node["gpus"].items()) known.insert(ShortNameOfGpu(card["product"].text()));
  }
  known.erase("");
  Strings unknown = models;
  std::erase_if(unknown, [&](const std::string& model) {
    return std::ranges::any_of(known, [&](const std::string& name) { return IsGpuModel(ShortNameOfGpu(model), name); });
  });
  if (unknown.empty()) return {};
  const std::string text =
      fmt::format("no node has the GPU model {}; the models are: {}", Quoted(Join(unknown, ",")), ListSome(known));
  if (unknown.size() == models.size() && client.Get({"NodeGroup"}).value_or(std::vector<Value>{}).empty())
    return Fail("{}", text);
  Tell("warning: " + text);
  return {};
}

Status CheckNodes(const Strings& wanted, const Value& nodes) {
  std::set<std::string> known;
  for (const Value& node : nodes.items()) known.insert(node["name"].text());
  for (const std::string& name : wanted) {
    if (!known.contains(name))
      return Fail("there is no node {}; {}the nodes are: {}", Quoted(name),
                  ParseInt(name) ? "for a number of nodes use --nodes; " : "", ListSome(known));
  }
  return {};
}

void RequireNodes(const Strings& names, Value& pod) {
  for (const std::string& name : names) {
    const Value field = Value::Map({{"key", "metadata.name"}, {"operator", "In"}, {"values", Value::List({name})}});
    pod.At("spec")
        .At("affinity")
        .At("nodeAffinity")
        .At("requiredDuringSchedulingIgnoredDuringExecution")
        .At("nodeSelectorTerms")
        .Append(Value::Map({{"matchFields", Value::List({field})}}));
  }
}

// Under the MIG strategy `single`, instances count as whole GPUs, and the node's product label has their profile.
void FitToMigStrategy(const std::string& profile, const Value& nodes, Value& pod) {
  const std::string resource = std::string(kMigPrefix) + profile;
  std::set<std::string> products;
  for (const Value& node : nodes.items()) {
    if (node["allocatable"][resource].AsInt() > 0) return;
    const std::string& product = node["product"].text();
    if (product.ends_with("-MIG-" + profile) || product.ends_with("-MIG-" + profile + "-SHARED"))
      products.insert(product);
  }
  if (products.empty()) return;
  Value& limits = pod.At("spec").At("containers").items().front().At("resources").At("limits");
  const Value count = limits[resource];
  limits.Erase(resource);
  limits.At(kGpu) = count;
  manifest::RequireOfNodes(pod, Value::Map({{"key", kProductLabel},
                                            {"operator", "In"},
                                            {"values", Value::Of(Strings(products.begin(), products.end()))}}));
}

}  // namespace

Status FitToFleet(client::Client& client, const Arguments& arguments, SubmitJobRequest& request) {
  if (!arguments.Has("node") && !arguments.Has("mig") && !arguments.Has("gpu-model")) return {};
  Value& pod = request.job.At("spec").At("template");
  RequireNodes(arguments.List("node"), pod);
  // For a user who may not see the nodes, the job's reason for waiting says the same.
  const auto top = client.Call(TopRequest{request.ns});
  if (!top) return {};
  const Value& nodes = (*top)["nodes"];
  BERTH_TRY(CheckNodes(arguments.List("node"), nodes));
  BERTH_TRY(CheckModels(client, arguments.List("gpu-model"), nodes));
  if (arguments.Has("mig")) FitToMigStrategy(SpellMigProfile(arguments.Get("mig")), nodes, pod);
  return {};
}

Status AddDependencies(client::Client& client, const Arguments& arguments, SubmitJobRequest& request) {
  for (const auto& [flag, annotation] : {std::pair("after", kAfterAnnotation), {"after-any", kAfterAnyAnnotation}}) {
    Strings entries;
    for (const std::string& word : arguments.List(flag)) {
      const std::string name = word.substr(word.starts_with("job/") ? 4 : 0);
      if (name.empty()) return WrongCall(fmt::format("--{} takes the name of a job", flag));
      if (name == KeyOf(request.job).name) return Fail("job/{} would wait for itself, which is a cycle", name);
      const Value other = BERTH_TRY(client.GetOne({"Job", request.ns, name}));
      if (annotation == std::string_view(kAfterAnnotation) && HasFinished(other) && !HasSucceeded(other))
        return Fail("job/{} has ended without success, so this would never start; name its rerun, or use --after-any",
                    name);
      entries.push_back(KeyOf(other).name + "/" + UidOf(other));
    }
    if (!entries.empty()) Annotate(request.job, annotation, Join(entries, ","));
  }
  return {};
}

}  // namespace berth::cli
