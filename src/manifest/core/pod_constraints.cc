#include "manifest/core/pod_constraints.h"

#include <algorithm>

#include "manifest/core/selectors.h"

namespace berth::manifest {
namespace {

// Kubernetes merges matchLabelKeys into the selector when it creates a pod. For a template, that is done here.
std::optional<Selector> ReadPodSelector(const Field& term, const Field& labels) {
  if (!term["labelSelector"]) return std::nullopt;
  Selector selector = ReadLabelSelector(term["labelSelector"]);
  for (const auto& [list, op] :
       {std::pair("matchLabelKeys", Operator::kIn), std::pair("mismatchLabelKeys", Operator::kNotIn)}) {
    for (const std::string& key : term[list].Texts()) {
      if (labels[key] && std::ranges::count(selector, key, &Requirement::key) == 0)
        selector.push_back({key, op, {labels[key].Text()}});
    }
  }
  return selector;
}

std::vector<PodTerm> ReadTerms(const Field& affinity, const Field& labels) {
  affinity.Expect("requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution");
  affinity["preferredDuringSchedulingIgnoredDuringExecution"].WarnUnhonoured(
      "only required pod affinity and anti-affinity affect placement");
  std::vector<PodTerm> terms;
  for (const Field& term : affinity["requiredDuringSchedulingIgnoredDuringExecution"].Items()) {
    term.Expect("labelSelector namespaces topologyKey namespaceSelector matchLabelKeys mismatchLabelKeys");
    const Field namespaces = term["namespaceSelector"];
    terms.push_back({ReadPodSelector(term, labels), term["namespaces"].Texts(),
                     namespaces ? std::optional(ReadLabelSelector(namespaces)) : std::nullopt,
                     term["topologyKey"].Required().Text()});
  }
  return terms;
}

std::vector<Spread> ReadSpreads(const Field& constraints, const Field& labels) {
  std::vector<Spread> spreads;
  for (const Field& constraint : constraints.Items()) {
    constraint.Expect(
        "maxSkew topologyKey whenUnsatisfiable labelSelector minDomains nodeAffinityPolicy nodeTaintsPolicy "
        "matchLabelKeys");
    if (constraint["whenUnsatisfiable"].Choice("DoNotSchedule ScheduleAnyway") == "ScheduleAnyway") {
      constraint.Warn("berth does not honour ScheduleAnyway; it packs pods, unless they say DoNotSchedule");
      continue;
    }
    spreads.push_back({.selector = ReadPodSelector(constraint, labels),
                       .topology_key = constraint["topologyKey"].Required().Text(),
                       .max_skew = constraint["maxSkew"].Required().Integer(1, kMaxInt32).value_or(1),
                       .min_domains = constraint["minDomains"].Integer(1, kMaxInt32).value_or(1),
                       .honours_affinity = constraint["nodeAffinityPolicy"].Choice("Honor Ignore") == "Honor",
                       .honours_taints = constraint["nodeTaintsPolicy"].Choice("Ignore Honor") == "Honor"});
  }
  return spreads;
}

void AddPorts(const Field& container, bool host_network, std::vector<HostPort>& ports) {
  constexpr std::int64_t kHighestPort = 65535;
  for (const Field& port : container["ports"].Items()) {
    const Field number = port[host_network && !port["hostPort"] ? "containerPort" : "hostPort"];
    const std::string address = port["hostIP"].Text();
    if (const std::int64_t found = number.Integer(0, kHighestPort).value_or(0); found > 0)
      ports.push_back({found, port["protocol"].Choice("TCP UDP SCTP"), address == "0.0.0.0" ? "" : address});
  }
}

}  // namespace

PodConstraints ReadPodConstraints(const Field& pod) {
  const Field spec = pod["spec"];
  const Field labels = pod["metadata"]["labels"];
  PodConstraints constraints{.affinity = ReadTerms(spec["affinity"]["podAffinity"], labels),
                             .anti_affinity = ReadTerms(spec["affinity"]["podAntiAffinity"], labels),
                             .spreads = ReadSpreads(spec["topologySpreadConstraints"], labels)};
  const bool host_network = spec["hostNetwork"].Flag();
  for (const Field& container : spec["initContainers"].Items()) {
    if (container["restartPolicy"].Text() == "Always") AddPorts(container, host_network, constraints.ports);
  }
  for (const Field& container : spec["containers"].Items()) AddPorts(container, host_network, constraints.ports);
  return constraints;
}

Strings ReadNamedClaims(const Field& pod) {
  Strings claims;
  for (const Field& volume : pod["spec"]["volumes"].Items()) {
    const Field named = volume["persistentVolumeClaim"];
    if (!named) continue;
    std::string claim = named["claimName"].Required().Text();
    if (!Contains(claims, claim)) claims.push_back(std::move(claim));
  }
  return claims;
}

Strings ReadClaims(const Field& pod) {
  Strings claims = ReadNamedClaims(pod);
  for (const Field& volume : pod["spec"]["volumes"].Items()) {
    if (!volume["ephemeral"]) continue;
    std::string claim = pod["metadata"]["name"].Text() + "-" + volume["name"].Text();
    if (!Contains(claims, claim)) claims.push_back(std::move(claim));
  }
  return claims;
}

}  // namespace berth::manifest
