#include "manifest/kueue/queues.h"

#include <algorithm>
#include <set>

#include "manifest/core/selectors.h"
#include "manifest/node_groups/node_group.h"

namespace berth::manifest {
namespace {

constexpr size_t kMaxGroups = 16;
constexpr size_t kMaxPerGroup = 64;

StopPolicy ReadStopPolicy(const Field& policy) {
  const std::string choice = policy.Choice("None Hold HoldAndDrain");
  if (choice == "None") return StopPolicy::kNone;
  return choice == "Hold" ? StopPolicy::kHold : StopPolicy::kHoldAndDrain;
}

// The ClusterQueue or Cohort that holds the quotas, which decides the borrowing and lending limits allowed.
struct QuotaHolder {
  bool is_cohort = false;
  bool has_parent = false;
};

void ReadLimits(const Field& entry, const std::string& resource, std::int64_t nominal, QuotaHolder holder,
                FlavorQuota& quota) {
  for (const auto& [limit, limits] : {std::pair(entry["borrowingLimit"], &quota.borrowing_limit),
                                      std::pair(entry["lendingLimit"], &quota.lending_limit)}) {
    if (!limit) continue;
    (*limits)[resource] = limit.Amount(resource);
    if (!holder.has_parent)
      limit.Error(
          fmt::format("{} needs a {}; name one, or remove it", limit.name(), holder.is_cohort ? "parent" : "cohort"));
  }
  if (!holder.is_cohort && AmountOf(quota.lending_limit, resource) > nominal)
    entry["lendingLimit"].Error("lendingLimit is over nominalQuota; lower it");
}

FlavorQuota ReadFlavorQuota(const Field& flavor, const Strings& covered, QuotaHolder holder) {
  flavor.Expect("name resources");
  FlavorQuota quota{flavor["name"].Required().Text()};
  if (!flavor["resources"].filled()) {
    flavor.Warn(
        fmt::format("flavor {} lists no resources, so its quota is zero, and Kueue would refuse it; give it a "
                    "nominalQuota for {}",
                    Quoted(quota.flavor), Join(covered, ", ")));
    return quota;
  }
  for (const Field& entry : flavor["resources"].ItemsUpTo(kMaxPerGroup)) {
    entry.Expect("name nominalQuota borrowingLimit lendingLimit");
    const std::string resource = entry["name"].Required().Text();
    const std::int64_t nominal = entry["nominalQuota"].Required().Amount(resource);
    ReadLimits(entry, resource, nominal, holder, quota);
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

std::vector<ResourceGroup> ReadGroups(const Field& groups, QuotaHolder holder) {
  std::vector<ResourceGroup> result;
  std::set<std::string> resources;
  std::set<std::string> flavors;
  const auto claim = [](std::set<std::string>& seen, const Field& name) {
    if (seen.insert(name.value().text()).second) return;
    name.Error(fmt::format("{} is listed twice; remove one", Quoted(name.value().text())));
  };
  for (const Field& entry : groups.ItemsUpTo(kMaxGroups)) {
    entry.Expect("coveredResources flavors");
    ResourceGroup& group = result.emplace_back();
    for (const Field& resource : entry["coveredResources"].Required().ItemsUpTo(kMaxPerGroup)) {
      claim(resources, resource);
      group.covered.push_back(resource.Text());
    }
    for (const Field& flavor : entry["flavors"].Required().ItemsUpTo(kMaxPerGroup)) {
      claim(flavors, flavor["name"]);
      group.flavors.push_back(ReadFlavorQuota(flavor, group.covered, holder));
    }
  }
  if (!holder.is_cohort && !resources.empty() && std::ranges::all_of(resources, IsGpuResource)) {
    groups.Items().front()["coveredResources"].Warn(
        "this queue covers only GPUs: berth leaves CPU and memory unlimited, but Kueue would block every job that asks "
        "for them; cover cpu and memory too");
  }
  return result;
}

Victims ReadVictims(const Field& policy, std::string_view choices) {
  const std::string choice = policy.Choice(choices);
  if (choice == "Never") return Victims::kNever;
  if (choice == "Any") return Victims::kAny;
  return choice == "LowerPriority" ? Victims::kLowerPriority : Victims::kLowerOrNewerEqualPriority;
}

PreemptionPolicy ReadPreemption(const Field& preemption) {
  const Field borrow = preemption["borrowWithinCohort"];
  preemption.Expect("withinClusterQueue reclaimWithinCohort borrowWithinCohort");
  borrow.Expect("policy maxPriorityThreshold");
  const PreemptionPolicy policy{
      ReadVictims(preemption["withinClusterQueue"], "Never LowerPriority LowerOrNewerEqualPriority"),
      ReadVictims(preemption["reclaimWithinCohort"], "Never LowerPriority Any"),
      borrow["policy"].Choice("Never LowerPriority") != "Never",
      borrow["maxPriorityThreshold"].Integer(-kMaxInt32 - 1, kMaxInt32).value_or(kSaturated)};
  if (policy.while_borrowing && policy.reclaim == Victims::kNever)
    borrow["policy"].Error("borrowWithinCohort needs reclaimWithinCohort; set that to LowerPriority or Any");
  return policy;
}

Fungibility ReadFungibility(const Field& fungibility) {
  fungibility.Expect("whenCanBorrow whenCanPreempt preference");
  const Fungibility result{
      fungibility["whenCanBorrow"].Choice("MayStopSearch TryNextFlavor Borrow") == "TryNextFlavor",
      fungibility["whenCanPreempt"].Choice("TryNextFlavor MayStopSearch Preempt") == "TryNextFlavor",
      fungibility["preference"].Choice("BorrowingOverPreemption PreemptionOverBorrowing") == "PreemptionOverBorrowing"};
  if (fungibility["preference"] && !(result.next_when_borrowing && result.next_when_preempting))
    fungibility["preference"].Error(
        "preference needs TryNextFlavor for both whenCanBorrow and whenCanPreempt; set them, or remove it");
  return result;
}

// The fair-sharing weight in thousandths, or nullopt without a fairSharing block, whose presence turns fair sharing on.
std::optional<std::int64_t> ReadWeight(const Field& fair_sharing) {
  if (!fair_sharing) return std::nullopt;
  fair_sharing.Expect("weight");
  return fair_sharing["weight"] ? fair_sharing["weight"].Amount("weight") : kMilli;
}

// Reads the parent cohort and weight. Kueue renamed the parent field between API versions, so both names are accepted.
Membership ReadMembership(const Field& spec, const char* name, const char* old_name) {
  const std::string old_parent = spec[old_name].Text();
  Membership membership{spec[name].Text(old_parent), ReadWeight(spec["fairSharing"])};
  if (!old_parent.empty() && old_parent != membership.parent)
    spec[old_name].Error(fmt::format("{} and {} differ; keep one", old_name, name));
  return membership;
}

}  // namespace

Flavor ReadFlavor(const Field& object) {
  const Field spec = object["spec"];
  spec.Expect("nodeLabels nodeTaints tolerations topologyName");

  return {spec["nodeLabels"].TextMap(), ReadTaints(spec["nodeTaints"]), ReadTolerations(spec["tolerations"]), "",
          spec["topologyName"].Text()};
}

ClusterQueue ReadClusterQueue(const Field& object) {
  const Field spec = object["spec"];
  spec.Expect(
      "resourceGroups cohort cohortName queueingStrategy namespaceSelector flavorFungibility preemption "
      "admissionChecks "
      "admissionChecksStrategy stopPolicy fairSharing admissionScope concurrentAdmissionPolicy");
  ClusterQueue queue{.name = object["metadata"]["name"].Text()};
  queue.membership = ReadMembership(spec, "cohortName", "cohort");
  queue.groups = ReadGroups(spec["resourceGroups"], {.has_parent = !queue.membership.parent.empty()});
  queue.strict_fifo = spec["queueingStrategy"].Choice("BestEffortFIFO StrictFIFO") == "StrictFIFO";
  queue.stop = ReadStopPolicy(spec["stopPolicy"]);
  queue.preemption = ReadPreemption(spec["preemption"]);
  queue.fungibility = ReadFungibility(spec["flavorFungibility"]);
  queue.min_run_time = ReadDuration(object["metadata"]["annotations"][kMinRunTimeAnnotation]).value_or(Duration(0));
  spec["admissionScope"].Expect("admissionMode");
  queue.by_past_use = spec["admissionScope"]["admissionMode"].Choice(
                          "NoAdmissionFairSharing UsageBasedAdmissionFairSharing") != "NoAdmissionFairSharing";
  if (const Field selector = spec["namespaceSelector"]) {
    queue.namespace_selector = ReadLabelSelector(selector);
  } else {
    selector.Warn(
        "this queue has no namespaceSelector, so it admits no namespace; add \"namespaceSelector: {}\" to admit all");
  }

  spec["concurrentAdmissionPolicy"].WarnUnhonoured("a job gets the first flavor with room, and stays in it");
  for (const Field& checks : {spec["admissionChecks"], spec["admissionChecksStrategy"]["admissionChecks"]}) {
    checks.WarnUnhonoured("the queue admits nothing until they are removed");
    if (checks.filled()) queue.fault = "it has admission checks, which berth does not run; remove them";
  }
  return queue;
}

LocalQueue ReadLocalQueue(const Field& object) {
  const Field spec = object["spec"];
  spec.Expect("clusterQueue stopPolicy fairSharing");
  return {spec["clusterQueue"].Required().Text(), ReadStopPolicy(spec["stopPolicy"]),
          ReadWeight(spec["fairSharing"]).value_or(kMilli)};
}

Cohort ReadCohort(const Field& object) {
  const Field spec = object["spec"];
  spec.Expect("parentName parent resourceGroups fairSharing");
  Cohort cohort{.membership = ReadMembership(spec, "parentName", "parent")};
  cohort.groups = ReadGroups(spec["resourceGroups"], {true, !cohort.membership.parent.empty()});
  return cohort;
}

bool ReadMayPreempt(const Field& policy) { return policy.Choice("PreemptLowerPriority Never") != "Never"; }

PriorityClass ReadPriorityClass(const Field& object) {
  return {object["value"].Required().Integer(-kMaxInt32 - 1, kMaxInt32).value_or(0), object["globalDefault"].Flag(),
          ReadMayPreempt(object["preemptionPolicy"])};
}

}  // namespace berth::manifest
