#include "simulation/launchers.h"

#include "manifest/core/nodes.h"
#include "scheduler/scheduler.h"

namespace berth::simulation {
namespace {

// Adds a node of unlimited capacity for each flavor, and removes the pods' node constraints, so only quota matters.
void BuildTemplateNodes(scheduler::Scheduler& scheduler, std::vector<workloads::GangRole>& roles) {
  Node node;
  for (workloads::GangRole& role : roles) {
    for (const char* rule : {"nodeSelector", "affinity", "nodeName"}) role.pod.At("spec").Erase(rule);
    Findings ignored;
    for (const auto& [resource, amount] : manifest::RequestsOf(manifest::ReadPod(Field(role.pod, ignored))))
      node.allocatable[resource] = kSaturated / kMilli * kMilli;
  }
  std::map<std::string, Flavor> flavors = scheduler.catalog().policy().flavors;
  flavors.try_emplace("");
  for (const auto& [name, flavor] : flavors) {
    node.name = "any-" + name;
    node.labels = flavor.node_labels;
    const Value object = manifest::WriteNode(node);
    scheduler.Observe(KeyOf(object), &object);
  }
}

void CheckSet(const Field& set, scheduler::Scheduler& scheduler, bool has_nodes) {
  const workloads::SetSpec spec = workloads::ReadSet(set);
  std::vector<workloads::GangRole> roles = workloads::RolesOf(set.value(), spec);
  for (size_t i = 0; i < roles.size(); ++i) roles[i].count = spec.roles[i].CountRequired();
  if (!has_nodes) BuildTemplateNodes(scheduler, roles);
  for (size_t i = 0; i < roles.size(); ++i) {
    if (!spec.roles[i].launches) continue;
    std::vector<workloads::GangRole> gang = roles;
    for (size_t other = 0; other < gang.size(); ++other)
      gang[other].count *= spec.roles[other].stage == spec.roles[i].stage ? 1 : 0;
    const auto wait = scheduler.WhyHopeless(gang);
    gang[i].count = 0;
    const bool is_to_blame = wait && wait->reason == Reason::kNeverFits && !scheduler.WhyHopeless(gang);
    if (!is_to_blame) continue;
    const auto alone = scheduler.WhyHopeless({roles[i]});
    workloads::TemplatesOf(set)[i].Warn(fmt::format("the {} can never start{}: {}", spec.roles[i].name,
                                                    alone ? "" : " beside its workers", alone.value_or(*wait).message));
  }
}

}  // namespace

void CheckLaunchers(const Loaded& loaded, const Loaded& others, const std::optional<Source>& values,
                    Findings& findings) {
  const auto is_set = [](const Manifest& manifest) { return workloads::IsSetKind(manifest.object["kind"].text()); };
  if (std::ranges::none_of(loaded.manifests, is_set)) return;
  scheduler::Scheduler scheduler({.origin = scheduler::Scheduler::Origin::kFiles, .values = values});
  for (const Loaded* source : {&others, &loaded}) {
    for (const auto& [file, object] : source->manifests) {
      if (object["kind"].text() != "Pod") scheduler.Observe(KeyOf(object), &object);
    }
  }
  const bool has_nodes = !scheduler.fleet().nodes().empty();
  for (const Manifest& manifest : loaded.manifests) {
    findings.SetFile(manifest.file);
    if (is_set(manifest)) CheckSet(Field(manifest.object, findings), scheduler, has_nodes);
  }
}

}  // namespace berth::simulation
