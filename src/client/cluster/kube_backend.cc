#include "client/cluster/kube_backend.h"

#include <algorithm>

#include "api/allocation.h"
#include "api/model_kinds.h"
#include "api/pipeline_kinds.h"
#include "client/cluster/pipeline_statuses.h"
#include "client/cluster/statuses.h"
#include "document/json.h"
#include "manifest/core/pod.h"
#include "manifest/core/selectors.h"
#include "manifest/core/usage_annotations.h"
#include "pipelines/live_status.h"
#include "scheme/kinds.h"
#include "workloads/notebook.h"
#include "workloads/owner.h"
#include "workloads/sets.h"

namespace berth::client {
namespace {

std::string Query(std::string_view name, std::string_view value) {
  return value.empty() ? "" : fmt::format("{}={}", name, net::EscapeForUrl(value));
}

// Turns all but auth errors into kUnavailable: a 404 for berth's Service does not mean that the object is missing.
tl::unexpected<Error> CannotAsk(const char* program, const Error& error) {
  const bool is_refused = error.code == ErrorCode::kUnauthenticated || error.code == ErrorCode::kForbidden;
  return Fail(is_refused ? error.code : ErrorCode::kUnavailable, "cannot ask berth's {}: {}", program, error.message);
}

bool OwnsPods(const std::string& kind) {
  return kind != "Pod" && !IsPipelineKind(kind) && scheme::FindKind(kind) != nullptr &&
         scheme::FindKind(kind)->role == scheme::Kind::Role::kWorkload;
}

// The pods under the parents of this kind, such as TrainJobs, by parent.
Result<std::map<ObjectKey, std::vector<Value>>> ListPodsOfParents(kube::Api& api, const std::string& kind,
                                                                  const std::string& ns) {
  const workloads::Integration& integration = *workloads::FindIntegration(kind);
  std::map<ObjectKey, ObjectKey> parents;
  for (const Value& child : BERTH_TRY(kube::ListAll(api, integration.child_kind, {.ns = ns, .metadata_only = true}))) {
    if (const auto parent = OwnerOf(child)) parents[KeyOf(child)] = *parent;
  }
  std::vector<Value> pods = BERTH_TRY(kube::ListAll(api, "Pod", {ns}));
  SortByAge(pods);
  std::map<ObjectKey, std::vector<Value>> by_parent;
  for (Value& pod : pods) {
    const std::string& name = LabelOf(pod, integration.name_label);
    const ObjectKey parent =
        name.empty() ? parents[workloads::TopOwnerOf(pod).value_or(ObjectKey{})] : ObjectKey{kind, KeyOf(pod).ns, name};
    if (parent.kind == kind) AddPodStatus(by_parent[parent].emplace_back(std::move(pod)), SystemClock().Now());
  }
  return by_parent;
}

// Adds the pod to `top` as a holder of its cards, and returns whether it holds any.
bool NameOnCards(const Value& pod, Value& top) {
  Allocation allocation = ReadAllocation(pod).value_or(Allocation{});
  for (const HeldClaim& claim : allocation.claims) {
    for (const HeldDevice& device : claim.devices) {
      if (!device.gpu_uuid.empty() && std::ranges::count(allocation.cards, device.gpu_uuid, &HeldCard::uuid) == 0)
        allocation.cards.push_back({.uuid = device.gpu_uuid});
    }
  }
  const ObjectKey key = KeyOf(pod);
  for (size_t i = 0; i < top["nodes"].items().size() && !allocation.cards.empty(); ++i) {
    Value& node = top.At("nodes").items()[i];
    if (node["name"].text() != allocation.node) continue;
    for (Value& card : node.At("gpus").items()) {
      for (const HeldCard& held : allocation.cards) {
        if (held.uuid != card["uuid"].text()) continue;
        card.At("holders").Append(Value::Map({{"namespace", key.ns},
                                              {"pod", key.name},
                                              {"owner", workloads::WorkloadKeyOf(pod).Title()},
                                              {"stopping", IsLeaving(pod)},
                                              {"shareBytes", held.share.value},
                                              {"mig", held.portion.profile}}));
      }
    }
  }
  return !allocation.cards.empty();
}

}  // namespace

Strings WarningsOf(const kube::ApiReply& reply) {
  Strings warnings = reply.warnings;
  for (std::string& warning : warnings)
    warning.erase(0, warning.starts_with(kWebhookPrefix) ? kWebhookPrefix.size() : 0);
  return warnings;
}

Result<Value> KubeBackend::Answer(const UseRequest& request) { return AskMonitor(request); }
Result<Value> KubeBackend::Answer(const JobUseRequest& request) { return AskMonitor(request); }
Result<Value> KubeBackend::Answer(const UsageRequest& request) { return AskMonitor(request); }
Result<Value> KubeBackend::Answer(const PastJobsRequest& request) { return AskMonitor(request); }
Result<Value> KubeBackend::Answer(const PastRunsRequest& request) { return AskMonitor(request); }
Result<Value> KubeBackend::Answer(const FiringAlarmsRequest& request) { return AskMonitor(request); }
Result<Value> KubeBackend::Answer(const ListCheckpointsRequest& /*request*/) { return ServerOnly(); }
Result<Value> KubeBackend::Answer(const RemoveCheckpointsRequest& /*request*/) { return ServerOnly(); }
Result<Value> KubeBackend::Answer(const JobPageRequest& /*request*/) { return ServerOnly(); }
Result<Value> KubeBackend::Answer(const MetricsRequest& /*request*/) { return ServerOnly(); }
Result<Value> KubeBackend::Answer(const ExportHistoryRequest& /*request*/) { return ServerOnly(); }
Result<Value> KubeBackend::Answer(const ExportClusterRequest& /*request*/) { return ServerOnly(); }

tl::unexpected<Error> KubeBackend::ServerOnly() const {
  return Fail("this works on one server only, and {} is a Kubernetes cluster", session_->config().server);
}

Result<std::string> KubeBackend::FetchUserName() { return BERTH_TRY(FetchUser())["username"].text(); }

Result<Value> KubeBackend::FetchUser() {
  const Value review = Value::Map({{"apiVersion", "authentication.k8s.io/v1"}, {"kind", "SelfSubjectReview"}});
  const Value reply =
      BERTH_TRY(api_.Call(kube::Writing("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)));
  return reply["status"]["userInfo"];
}

Result<std::vector<Value>> KubeBackend::Select(const std::vector<Selection>& selections) {
  std::vector<Value> objects;
  for (const Selection& selection : selections) {
    if (selection.server_only) continue;
    if (selection.names.empty()) {
      std::ranges::move(
          BERTH_TRY(kube::ListAll(api_, selection.kind, {selection.ns, Query("labelSelector", selection.selector)})),
          std::back_inserter(objects));
    }
    for (const std::string& name : selection.names) {
      const ObjectKey key{selection.kind, selection.ns, name};
      auto found = BERTH_TRY(kube::Fetch(api_, key));
      if (found) BERTH_TRY(selection.CheckUid(objects.emplace_back(std::move(*found))));
      if (found || selection.ignore_missing) continue;
      return Fail(ErrorCode::kNotFound, "there is no {}{}", key.Title(),
                  kube::ResourceOf(key.kind).namespaced ? " in namespace " + key.ns : "");
    }
  }
  return objects;
}

Result<std::vector<Value>> KubeBackend::PodsOf(const ObjectKey& owner, const std::string& uid, const Value& selector) {
  if (workloads::IsParentKind(owner.kind)) return BERTH_TRY(ListPodsOfParents(api_, owner.kind, owner.ns))[owner];
  Findings ignored;
  const std::string labels = workloads::IsSetKind(owner.kind) ? workloads::SelectorOfSet(owner)
                             : owner.kind == kModelServerKind ? fmt::format("{}={}", kModelServerLabel, owner.name)
                             : owner.kind == "Notebook" ? fmt::format("{}={}", workloads::kNotebookLabel, owner.name)
                             : !selector.is_null() ? Describe(manifest::ReadLabelSelector(Field(selector, ignored)))
                                                   : "batch.kubernetes.io/controller-uid=" + uid;
  std::vector<Value> pods = BERTH_TRY(kube::ListAll(api_, "Pod", {owner.ns, Query("labelSelector", labels)}));
  std::erase_if(pods, [&](const Value& pod) { return workloads::TopOwnerOf(pod) != owner && OwnerOf(pod) != owner; });
  SortByAge(pods);
  for (Value& pod : pods) AddPodStatus(pod, SystemClock().Now());
  return pods;
}

Status KubeBackend::AddStatuses(std::vector<Value>& objects, const std::string& ns, bool with_places) {
  const Time now = SystemClock().Now();
  const std::string kind = objects.empty() ? "" : objects.front()["kind"].text();
  if (IsPipelineKind(kind)) return AddPipelineStatuses(api_, objects);
  std::map<ObjectKey, std::vector<Value>> pods;
  if (workloads::IsParentKind(kind)) {
    pods = BERTH_TRY(ListPodsOfParents(api_, kind, ns));
  } else if (OwnsPods(kind) && objects.size() == 1) {
    pods[KeyOf(objects[0])] = BERTH_TRY(PodsOf(KeyOf(objects[0]), UidOf(objects[0]), objects[0]["spec"]["selector"]));
  } else if (OwnsPods(kind)) {
    for (Value& pod : BERTH_TRY(kube::ListAll(api_, "Pod", {ns})))
      AddPodStatus(pods[(kind == "Job" || kind == "StatefulSet" ? OwnerOf(pod) : workloads::TopOwnerOf(pod))
                            .value_or(ObjectKey{})]
                       .emplace_back(std::move(pod)),
                   now);
  }
  std::map<std::string, Value> allocated;
  if (kind == "Node") {
    const Value top = AskController("top").value_or(Value());
    for (const Value& node : top["nodes"].items()) allocated[node["name"].text()] = node["allocated"];
  }
  for (Value& object : objects) {
    if (kind == "Pod") AddPodStatus(object, now);
    if (OwnsPods(kind)) AddOwnerStatus(object, pods[KeyOf(object)], now);
    if (OwnsPods(kind) && objects.size() == 1) ExplainCreating(api_, object);
    if (const auto use = allocated.find(KeyOf(object).name); use != allocated.end())
      object.At("status").At("allocated") = use->second;
  }
  std::vector<std::pair<const Value*, Value*>> waiting;
  for (Value& object : objects) {
    if (!with_places || object["status"]["waiting"].is_null()) continue;
    if (kind == "Pod") waiting.emplace_back(&object, &object);
    for (const Value& pod : pods[KeyOf(object)]) waiting.emplace_back(&pod, &object);
  }
  if (!waiting.empty()) AddPlaces(waiting);
  return {};
}

// Sets status.place, the position in the queue. It stays unset if the controller does not answer.
void KubeBackend::AddPlaces(const std::vector<std::pair<const Value*, Value*>>& pods_and_workloads) {
  std::map<std::string, std::int64_t> places;
  const Value answer = AskController("places").value_or(Value());
  for (const Value& pair : answer["places"].items()) places[pair.items().front().text()] = pair.items().back().AsInt();
  for (const auto& [pod, workload] : pods_and_workloads) {
    const auto place = places.find(std::to_string(StableHash(UidOf(*pod))));
    if (place != places.end() && place->second < (*workload)["status"]["place"].AsInt(kSaturated))
      workload->At("status").At("place") = place->second;
  }
}

Result<Value> KubeBackend::Answer(const GetRequest& request) {
  std::vector<Value> objects = BERTH_TRY(Select({request.selection}));
  if (scheme::FindKind(request.selection.kind)->role == scheme::Kind::Role::kWorkload) SortByAge(objects);
  BERTH_TRY(AddStatuses(objects, request.selection.ns, request.places));
  Value reply = Value::Map();
  reply.At("items") = Value::List(std::move(objects));
  return reply;
}

Result<std::optional<Value>> KubeBackend::Look(const WatchRequest& request) {
  const ObjectKey& key = request.key;
  const auto look = [&]() -> Result<Value> {
    Value object = BERTH_TRY(kube::Fetch(api_, key)).value_or(Value());
    const std::string uid = request.uid.empty() ? UidOf(object) : request.uid;
    if (UidOf(object) != uid) object = {};
    std::vector<Value> pods;
    if (IsPipelineKind(key.kind)) {
      std::vector<Value> one(object.is_null() ? 0 : 1, object);
      BERTH_TRY(AddPipelineStatuses(api_, one));
      if (!one.empty()) object = std::move(one.front());
      if (request.pods) pods = BERTH_TRY(DependentsOf(api_, key, uid));
    }
    if (OwnsPods(key.kind)) pods = BERTH_TRY(PodsOf(key, uid, object["spec"]["selector"]));
    if (!object.is_null() && key.kind == "Pod") AddPodStatus(object, SystemClock().Now());
    if (!object.is_null() && OwnsPods(key.kind)) AddOwnerStatus(object, pods, SystemClock().Now());
    if (pods.empty() && !IsPipelineKind(key.kind)) ExplainCreating(api_, object);
    return Value::Map({{"object", object}, {"pods", Value::List(std::move(pods))}});
  };
  auto seen = look();
  if (seen) return std::optional(std::move(*seen));
  const int status = api_.Exchange({.path = kube::PathOf(key), .timeout = Seconds(10)}).status;
  if (status == 0 || status >= 500) return std::nullopt;
  return BERTH_TRY(look());
}

const std::string& KubeBackend::BerthsNamespace() {
  if (!berths_namespace_.empty()) return berths_namespace_;
  const auto configuration = api_.Call({.path = kube::PathOf(ObjectKey{"MutatingWebhookConfiguration", "", kBerth})});
  static const std::string kUsual = "berth-system";
  if (!configuration) return kUsual;
  berths_namespace_ = kUsual;
  for (const Value& webhook : (*configuration)["webhooks"].items()) {
    if (const Value& service = webhook["clientConfig"]["service"]; !service.is_null())
      berths_namespace_ = service["namespace"].text();
  }
  return berths_namespace_;
}

Result<Value> KubeBackend::AskController(const std::string& route) {
  const std::string& ns = BerthsNamespace();
  const auto answer = api_.Call(
      {.path = fmt::format("/api/v1/namespaces/{}/services/https:{}:https/proxy/api/v1/{}", ns, kBerth, route),
       .timeout = Seconds(30)});
  if (!answer) return CannotAsk("controller", answer.error());
  return *answer;
}

// Sends a token as proof that the user may view the namespace; see controller/shared_key.h.
Result<std::string> KubeBackend::FetchUsageToken(const std::string& ns) {
  Value wanted = Value::Map({{"apiVersion", "berth.dev/v1alpha1"}, {"kind", "UsageToken"}});
  wanted.At("metadata").At("name") = "token";
  const std::string path = kube::PathOf(ObjectKey{"UsageToken", ns}) + "?dryRun=All";
  const Value made = BERTH_TRY(api_.Call(kube::Writing("POST", path, wanted)));
  return made["spec"]["token"].text();
}

Result<Value> KubeBackend::AskMonitor(const Request& request) {
  StringMap query = WriteRequest(request).AsStringMap();
  std::string& ns = query["namespace"];
  Result<std::string> signed_token = FetchUsageToken(ns.empty() ? BerthsNamespace() : ns);
  if (!signed_token && ns.empty() && signed_token.error().code == ErrorCode::kForbidden)
    signed_token = FetchUsageToken(ns = session_->config().ns);
  if (!signed_token && !std::holds_alternative<UseRequest>(request)) {
    if (signed_token.error().code != ErrorCode::kForbidden) return CannotAsk("monitor", signed_token.error());
    return Fail(ErrorCode::kForbidden, "namespace {} is forbidden: {}", ns, signed_token.error().message);
  }
  query["token"] = signed_token.value_or("");
  Strings pairs;
  for (const auto& [name, value] : query) pairs.push_back(name + "=" + net::EscapeForUrl(value));
  const auto answer =
      api_.Call({.path = fmt::format("/api/v1/namespaces/{}/services/http:berth-monitor:api/proxy/api/v1/{}?{}",
                                     BerthsNamespace(), query["op"], Join(pairs, "&")),
                 .timeout = Seconds(30)});
  if (!answer) return CannotAsk("monitor", answer.error());
  return *answer;
}

Result<Value> KubeBackend::Answer(const AdviseRequest& request) {
  const Value seen = BERTH_TRY(Look({.key = request.workload, .pods = true})).value_or(Value());
  if (const Value* step =
          request.workload.kind == kRunKind ? pipelines::FirstWaitingStep(seen["pods"].items()) : nullptr) {
    Value advice = BERTH_TRY(Answer(AdviseRequest{KeyOf(*step)}));
    advice.Erase("waiting");  // Keeps the run's own reason for waiting, which names the step.
    return advice;
  }
  const std::vector<Value> pods = request.workload.kind == "Pod" ? std::vector{seen["object"]} : seen["pods"].items();
  const Value* pod = FirstWaitingPod(pods);
  Value nothing = Value::Map({{"remedies", Value::List()}, {"reserved", false}, {"likelyStart", Value()}});
  if (pod == nullptr || (*pod)["spec"]["schedulerName"].text() != kBerth || !(*pod)["spec"]["nodeName"].is_null())
    return nothing;
  const ObjectKey key = KeyOf(*pod);
  auto advice = AskController(fmt::format("why?namespace={}&pod={}&uid={}", key.ns, key.name, UidOf(*pod)));
  if (advice) return advice;
  nothing.At("unadvised") = advice.error().message;
  return nothing;
}

Result<Value> KubeBackend::Answer(const ForecastRequest& request) {
  Value forecast = BERTH_TRY(AskController("forecast"));
  const std::string unfinished = Query("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed");
  auto pods = kube::ListAll(api_, "Pod", {request.ns, unfinished});
  if (!pods && request.ns.empty()) pods = kube::ListAll(api_, "Pod", {session_->config().ns, unfinished});
  std::map<std::string, Value> by_hash;
  for (Value& pod : std::move(pods).value_or(std::vector<Value>{})) {
    std::string hash = std::to_string(StableHash(UidOf(pod)));
    by_hash.emplace(std::move(hash), std::move(pod));
  }
  for (Value& run : forecast.At("runs").items()) {
    const auto pod = by_hash.find(run["pod"].text());
    if (pod == by_hash.end()) continue;
    run.At("namespace") = KeyOf(pod->second).ns;
    run.At("job") = workloads::WorkloadKeyOf(pod->second).Title();
    run.At("user") = AnnotationOf(pod->second, manifest::kOwnerAnnotation);
  }
  return forecast;
}

Result<Value> KubeBackend::Answer(const TopRequest& request) {
  std::string ns = request.ns;
  auto top = AskController("top");
  if (!top)
    return Fail(top.error().code, "{}. `berth get clusterqueues` and `berth plan` work without it",
                top.error().message);
  // The controller reveals no workload names, so GPU holders come from the pods that the user may list.
  const std::string running = Query("fieldSelector", "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed");
  auto pods = kube::ListAll(api_, "Pod", {ns, running});
  if (!pods && ns.empty()) pods = kube::ListAll(api_, "Pod", {ns = session_->config().ns, running});
  if (!ns.empty()) top->At("holdersOnlyIn") = ns;
  Value& holders = top->At("holders") = Value::List();
  for (const Value& pod : pods.value_or(std::vector<Value>{})) {
    Findings ignored;
    const ObjectKey key = KeyOf(pod);
    const bool on_cards = NameOnCards(pod, *top);
    for (const auto& [resource, amount] : manifest::RequestsOf(manifest::ReadPod(Field(pod, ignored)))) {
      if (amount == 0 || !IsGpuResource(resource)) continue;
      holders.Append(Value::Map({{"node", pod["spec"]["nodeName"]},
                                 {"resource", resource},
                                 {"count", amount / kMilli},
                                 {"namespace", key.ns},
                                 {"pod", key.name},
                                 {"owner", workloads::WorkloadKeyOf(pod).Title()},
                                 {"stopping", IsLeaving(pod)},
                                 {"onCards", on_cards}}));
    }
  }
  return top;
}

}  // namespace berth::client
