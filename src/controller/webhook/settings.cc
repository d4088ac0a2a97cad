#include "controller/webhook/settings.h"

#include "controller/shared_key.h"
#include "document/json.h"
#include "manifest/core/owners.h"
#include "manifest/core/usage_limit.h"
#include "manifest/kueue/queues.h"
#include "manifest/kueue/topology_request.h"

namespace berth::controller {
namespace {

// Returns whether it knows the kind.
bool CheckSetting(const Field& object) {
  static const std::map<std::string, std::function<void(const Field&)>> kReaders{
      {"ClusterQueue", manifest::ReadClusterQueue},
      {"LocalQueue", manifest::ReadLocalQueue},
      {"Cohort", manifest::ReadCohort},
      {"ResourceFlavor", manifest::ReadFlavor},
      {"Topology", manifest::ReadTopology},
      {"UsageLimit", manifest::ReadUsageLimit}};
  const auto reader = kReaders.find(object["kind"].Text());
  if (reader == kReaders.end()) return false;
  reader->second(object);
  object["metadata"]["annotations"][manifest::kOwnersAnnotation].WarnUnhonoured(
      "on a cluster, RBAC and namespaces decide");
  return true;
}

}  // namespace

std::optional<Value> ReviewSetting(const Value& request, const std::string& key, bool beside_kueue) {
  const std::string& kind = request["object"]["kind"].text();
  Value response = Value::Map({{"uid", request["uid"]}, {"allowed", true}});
  std::string refusal;
  Findings findings;
  if (kind == "UsageToken") {
    if (key.empty()) refusal = "berth has no key yet; see the Secret berth-notebook-key";
    if (!request["dryRun"].IsTrue()) refusal = "a UsageToken is made only as a dry run";
    const Value spec = Value::Map({{"token", SignUsageToken(key, request["namespace"].text(), SystemClock().Now())}});
    const Value patch = Value::List({Value::Map({{"op", "add"}, {"path", "/spec"}, {"value", spec}})});
    if (refusal.empty()) response.At("patchType") = "JSONPatch";
    if (refusal.empty()) response.At("patch") = ToBase64(ToJson(patch));
  } else if (!CheckSetting(Field(request["object"], findings))) {
    return std::nullopt;
  } else if (!beside_kueue || kind == "UsageLimit") {
    refusal = findings.first_error();
    for (const Finding& finding : refusal.empty() ? findings.Sorted() : std::vector<Finding>{})
      response.At("warnings").Append(fmt::format("{}{}", kWebhookPrefix, finding.message));
  }
  if (!refusal.empty()) {
    response.At("allowed") = false;
    response.At("status") = Value::Map({{"code", 400}, {"message", refusal}});
  }
  return Value::Map({{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"response", response}});
}

}  // namespace berth::controller
