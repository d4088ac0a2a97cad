#include "manifest/queues.h"

#include <algorithm>
#include <set>

#include "manifest/selectors.h"

namespace berth {
namespace {

constexpr size_t kMaxGroups = 16;
constexpr size_t kMaxPerGroup = 64;
constexpr std::string_view kNominalOnly = "the queue uses its nominal quota, and neither borrows nor lends";

std::vector<Field> ItemsUpTo(const Field& list, size_t most) {
  std::vector<Field> items = list.Items();
  if (items.size() <= most) return items;
  list.Error(fmt::format("{} has {} entries; the limit is {}", list.name(), items.size(), most));
  return {};
}

bool ReadStopped(const Field& policy) {
  const std::string choice = policy.Choice("None Hold HoldAndDrain");
  if (choice == "HoldAndDrain")
    policy.Warn("berth does not honour HoldAndDrain; it holds new work and lets running work finish");
  return choice != "None";
}

void CheckLimits(const Field& entry, const std::string& resource, std::int64_t nominal, bool in_cohort) {
  for (const Field& limit : {entry["borrowingLimit"], entry["lendingLimit"]}) {
    const std::int64_t amount = limit.Amount(resource);
    if (limit && !in_cohort) limit.Error(fmt::format("{} needs a cohort; name one, or remove it", limit.name()));
    if (limit.name() == "lendingLimit" && amount > nominal) limit.Error("lendingLimit is over nominalQuota; lower it");
  }
}

FlavorQuota ReadFlavorQuota(const Field& flavor, const Strings& covered, bool in_cohort) {
  flavor.Expect("name resources");
  FlavorQuota quota{flavor["name"].Required().Text()};
  if (!flavor["resources"].filled()) {
    flavor.Warn(
        fmt::format("flavor {} lists no resources, so its quota is zero, and Kueue would refuse it; give it a "
                    "nominalQuota for {}",
                    Quoted(quota.flavor), Join(covered, ", ")));
    return quota;
  }
  for (const Field& entry : ItemsUpTo(flavor["resources"], kMaxPerGroup)) {
    entry.Expect("name nominalQuota borrowingLimit lendingLimit");
    const std::string resource = entry["name"].Required().Text();
    const std::int64_t nominal = entry["nominalQuota"].Required().Amount(resource);
    CheckLimits(entry, resource, nominal, in_cohort);
    if (!Contains(covered, resource)) {
      entry["name"].Error(fmt::format("{} is not in coveredResources{}", Quoted(resource),
                                      DidYouMean(resource, covered, "; add it there")));
    } else if (!quota.nominal.emplace(resource, nominal).second) {
      entry["name"].Error(fmt::format("{} is listed twice; remove one", Quoted(resource)));
    }
  }
  for (const std::string& resource : covered) {
    if (quota.nominal.contains(resource)) continue;
    flavor["resources"].Error(
        fmt::format("flavor {} has no quota for {}; add it, with 0 for none", Quoted(quota.flavor), resource));
  }
  return quota;
}

std::vector<ResourceGroup> ReadGroups(const Field& groups, bool in_cohort) {
  std::vector<ResourceGroup> result;
  std::set<std::string> resources;
  std::set<std::string> flavors;
  const auto claim = [](std::set<std::string>& seen, const Field& name) {
    if (seen.insert(name.value().text()).second) return;
    name.Error(fmt::format("{} is listed twice in this queue; remove one", Quoted(name.value().text())));
  };
  for (const Field& entry : ItemsUpTo(groups, kMaxGroups)) {
    entry.Expect("coveredResources flavors");
    ResourceGroup& group = result.emplace_back();
    for (const Field& resource : ItemsUpTo(entry["coveredResources"].Required(), kMaxPerGroup)) {
      claim(resources, resource);
      group.covered.push_back(resource.Text());
    }
    for (const Field& flavor : ItemsUpTo(entry["flavors"].Required(), kMaxPerGroup)) {
      claim(flavors, flavor["name"]);
      group.flavors.push_back(ReadFlavorQuota(flavor, group.covered, in_cohort));
    }
  }
  if (!resources.empty() && std::ranges::all_of(resources, IsGpuResource)) {
    groups.Items().front()["coveredResources"].Warn(
        "this queue covers only GPUs: berth leaves CPU and memory unlimited, but Kueue would block every job that asks "
        "for them; cover cpu and memory too");
  }
  return result;
}

void CheckPreemption(const Field& preemption) {
  preemption.Expect("withinClusterQueue reclaimWithinCohort borrowWithinCohort");
  preemption["borrowWithinCohort"].Expect("policy maxPriorityThreshold");
  const std::string within = preemption["withinClusterQueue"].Choice("Never LowerPriority LowerOrNewerEqualPriority");
  const std::string reclaim = preemption["reclaimWithinCohort"].Choice("Never LowerPriority Any");
  preemption["borrowWithinCohort"]["policy"].CheckChoice("Never LowerPriority");
  if (within != "Never" || reclaim != "Never") preemption.WarnUnhonoured("jobs wait for running ones to end");
}

}  // namespace

Flavor ReadFlavor(const Field& object) {
  const Field spec = object["spec"];
  spec.Expect("nodeLabels nodeTaints tolerations topologyName");
  spec["topologyName"].WarnUnhonoured("pods go to any node of the flavor");
  return {spec["nodeLabels"].TextMap(), ReadTaints(spec["nodeTaints"]), ReadTolerations(spec["tolerations"])};
}

ClusterQueue ReadClusterQueue(const Field& object) {
  const Field spec = object["spec"];
  spec.Expect(
      "resourceGroups cohort cohortName queueingStrategy namespaceSelector flavorFungibility preemption "
      "admissionChecks "
      "admissionChecksStrategy stopPolicy fairSharing admissionScope concurrentAdmissionPolicy");
  ClusterQueue queue{.name = object["metadata"]["name"].Text()};
  queue.groups = ReadGroups(spec["resourceGroups"], spec["cohort"].filled() || spec["cohortName"].filled());
  queue.strict_fifo = spec["queueingStrategy"].Choice("BestEffortFIFO StrictFIFO") == "StrictFIFO";
  queue.stopped = ReadStopped(spec["stopPolicy"]);
  if (const Field selector = spec["namespaceSelector"]) {
    queue.namespace_selector = ReadLabelSelector(selector);
  } else {
    selector.Warn(
        "this queue has no namespaceSelector, so it admits no namespace; add \"namespaceSelector: {}\" to admit all");
  }

  for (const char* key : {"cohort", "cohortName", "fairSharing"}) spec[key].WarnUnhonoured(kNominalOnly);
  for (const char* key : {"admissionScope", "concurrentAdmissionPolicy"})
    spec[key].WarnUnhonoured("jobs go by priority, then by arrival");
  // These two choose between borrowing and preempting, which have their own warnings.
  spec["flavorFungibility"].Expect("whenCanBorrow whenCanPreempt preference");
  CheckPreemption(spec["preemption"]);
  for (const Field& checks : {spec["admissionChecks"], spec["admissionChecksStrategy"]["admissionChecks"]}) {
    checks.WarnUnhonoured("the queue admits nothing until they are removed");
    if (checks.filled()) queue.fault = "it has admission checks, which berth does not run; remove them";
  }
  return queue;
}

LocalQueue ReadLocalQueue(const Field& object) {
  const Field spec = object["spec"];
  spec.Expect("clusterQueue stopPolicy fairSharing");
  spec["fairSharing"].WarnUnhonoured("jobs go by priority, then by arrival");
  return {spec["clusterQueue"].Required().Text(), ReadStopped(spec["stopPolicy"])};
}

PriorityClass ReadPriorityClass(const Field& object) {
  return {object["value"].Required().Integer(-kMaxInt32 - 1, kMaxInt32).value_or(0), object["globalDefault"].Flag()};
}

}  // namespace berth
