#include "controller/webhook/rdma_choice.h"

#include "api/requests.h"
#include "manifest/dra/resource_claim.h"
#include "workloads/rdma.h"

namespace berth::controller {

std::string ProvideRdma(Value& pod, std::int64_t count, scheduler::Scheduler& scheduler) {
  const std::string wanted = AnnotationOf(pod, kRdmaAnnotation);
  if ((wanted != "auto" && wanted != "host") || workloads::HasRdmaDevices(pod)) return "";
  const auto& namespaces = scheduler.catalog().policy().namespace_labels;
  const auto labels = namespaces.find(KeyOf(pod).ns);
  const bool is_confined =
      labels != namespaces.end() &&
      Matches({"pod-security.kubernetes.io/enforce", Operator::kIn, {"baseline", "restricted"}}, labels->second);
  Findings ignored;
  const std::int64_t gpus =
      scheduler.catalog().Resolve(manifest::ReadPod(Field(pod, ignored)), KeyOf(pod).ns).demand.cards;
  const engine::Fleet& fleet = scheduler.engine().fleet();  // engine() also refreshes the inventory read below.
  std::vector<const Node*> nodes = scheduler.inventory().templates();
  for (const engine::NodeState* state : fleet.nodes()) nodes.push_back(state->node.get());
  const std::vector<workloads::RdmaOffer> offers = workloads::FindRdmaOffers(nodes, gpus, wanted == "host");
  std::string why = std::ranges::any_of(nodes, [](const Node* node) { return workloads::HasRdma(*node); })
                        ? fmt::format(
                              "no node with its GPUs offers an rdma/ resource, and it takes no whole node; {}: host "
                              "(--rdma host) makes it privileged",
                              kRdmaAnnotation)
                        : "no node has any";
  for (const workloads::RdmaOffer& offer : offers) {
    if (offer.resource.empty() && is_confined) {
      why = "the host's devices need a privileged container, which its namespace forbids";
      continue;
    }
    Value given = pod;
    workloads::GiveRdma(given, offer, !is_confined);
    if (const auto wait = scheduler.WhyHopeless({{given, count}})) {
      why = "with them it could never start: " + wait->message;
      continue;
    }
    pod = std::move(given);
    if (offer.resource.empty())
      return fmt::format("{}for RDMA, its pods get the host's /dev/infiniband, and are privileged", kNotePrefix);
    return fmt::format("{}for RDMA, its pods get {}{}", kNotePrefix, offer.resource,
                       is_confined ? ", but not IPC_LOCK, which its namespace forbids" : " and IPC_LOCK");
  }
  const auto is_of_domain = [](const Value& claim) { return claim["name"].text() == manifest::kDomainClaim; };
  if (std::ranges::any_of(pod["spec"]["resourceClaims"].items(), is_of_domain)) return "";
  return "its pods get no RDMA devices, and will use TCP, since " + why;
}

}  // namespace berth::controller
