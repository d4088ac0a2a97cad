#include "client/kueue/installation.h"

#include <algorithm>

#include "document/json.h"
#include "kube/lease.h"

namespace berth::client {
namespace {

constexpr const char* kRecordName = "berth-migration";

Status Accept(const kube::ApiReply& reply, int harmless) {
  if (!reply.ok() && reply.status != harmless) BERTH_TRY(reply.Parsed());
  return {};
}

Duration AgeOfLease(const Value& lease) {
  return SystemClock().Now() - ParseTime(lease["spec"]["renewTime"].text()).value_or(Time());
}

bool NamesKueue(const Value& object) { return KeyOf(object).name.find("kueue") != std::string::npos; }

}  // namespace

Result<KueueInstallation> KueueInstallation::Read(kube::Api& api, const std::string& ns) {
  KueueInstallation kueue(api, ns);
  for (Value& each : BERTH_TRY(kube::ListAll(api, "Deployment", {ns}))) {
    if (NamesKueue(each) && LabelOf(each, "control-plane") == "controller-manager") kueue.deployment = std::move(each);
  }
  for (const char* kind : {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"}) {
    for (Value& each : BERTH_TRY(kube::ListAll(api, kind))) {
      const std::string name = KeyOf(each).name;
      if (name.ends_with(".visibility.kueue.x-k8s.io") ||
          (NamesKueue(each) && name.ends_with("-webhook-configuration")))
        kueue.hooks.push_back(std::move(each));
    }
  }
  for (const Value& each : BERTH_TRY(kube::ListAll(api, "CustomResourceDefinition", {.metadata_only = true}))) {
    if (KeyOf(each).name.ends_with(".kueue.x-k8s.io"))
      kueue.definitions.push_back(BERTH_TRY(api.Call({.path = kube::PathOf(KeyOf(each))})));
  }
  kueue.lease_ = BERTH_TRY(kube::Fetch(api, kueue.lease_key())).value_or(Value());
  kueue.record_ = BERTH_TRY(kube::Fetch(api, {"ConfigMap", ns, kRecordName})).value_or(Value());
  return kueue;
}

ObjectKey KueueInstallation::lease_key() const { return {"Lease", ns_, kube::kKueueLease}; }

bool KueueInstallation::is_running() const { return AgeOfLease(lease_) < kube::kKueueGrace; }

Value KueueInstallation::Recall(const char* key) const {
  return ParseJson(record_["data"][key].text()).value_or(Value());
}

Status KueueInstallation::Keep(const char* key, const Value& value) {
  const Value metadata = Value::Map({{"name", kRecordName}, {"namespace", ns_}});
  const Value empty = Value::Map({{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", metadata}});
  if (record_.is_null()) BERTH_TRY(CreateIfAbsent(*api_, empty));
  record_ = BERTH_TRY(
      api_->Call(kube::Patching(kube::PathOf(empty), Value::Map({{"data", Value::Map({{key, ToJson(value)}})}}))));
  return {};
}

Status KueueInstallation::DropRecord() { return DeleteIfThere(*api_, std::exchange(record_, {})); }

Status KueueInstallation::Scale(std::int64_t replicas) {
  return PatchIfThere(*api_, kube::PathOf(deployment), Value::Map({{"spec", Value::Map({{"replicas", replicas}})}}));
}

Status KueueInstallation::AwaitStop() {
  return AwaitCluster(*api_, "Kueue to stop", [&] {
    const auto now = kube::Fetch(*api_, KeyOf(deployment));
    const auto lease = kube::Fetch(*api_, lease_key());
    if (!now || !lease || now->value_or(Value())["status"]["replicas"].AsInt() > 0) return false;
    const Value held = lease->value_or(Value());
    return held["spec"]["holderIdentity"].text().empty() ||
           AgeOfLease(held) > Seconds(std::clamp<std::int64_t>(held["spec"]["leaseDurationSeconds"].AsInt(), 1, 100));
  });
}

kube::ApiResource StoredResourceOf(const Value& definition) {
  const Value& spec = definition["spec"];
  kube::ApiResource resource{
      spec["names"]["kind"].text(), spec["names"]["plural"].text(), {}, spec["scope"].text() == "Namespaced", true};
  for (const Value& version : spec["versions"].items()) {
    if (version["storage"].IsTrue()) resource.versions = {spec["group"].text() + "/" + version["name"].text()};
  }
  return resource;
}

std::string FetchQuotaKeeper(kube::Api& api, const std::string& berths_namespace) {
  const Value lease = api.Call({.path = kube::PathOf(ObjectKey{"Lease", berths_namespace, kBerth})}).value_or(Value());
  const bool is_held = !lease["spec"]["holderIdentity"].text().empty() && AgeOfLease(lease) < kube::kKueueGrace;
  return is_held ? AnnotationOf(lease, kube::kQuotaKeeperAnnotation) : "";
}

Status PatchIfThere(kube::Api& api, const std::string& path, const Value& patch) {
  return Accept(api.Exchange(kube::Patching(path, patch)), 404);
}

Status DeleteIfThere(kube::Api& api, const Value& object) {
  kube::ApiCall call = kube::Deleting(KeyOf(object), UidOf(object));
  call.path = kube::PathOf(object);
  const kube::ApiReply reply = api.Exchange(std::move(call));
  return reply.status == 409 ? Status() : Accept(reply, 404);  // Another object has taken its name.
}

Status CreateIfAbsent(kube::Api& api, Value object) {
  for (const char* own : {"uid", "resourceVersion", "creationTimestamp", "generation"})
    object.At("metadata").Erase(own);
  object.Erase("status");
  const ObjectKey key = KeyOf(object);
  return Accept(api.Exchange(kube::Writing(
                    "POST", kube::ResourceOf(key.kind).PathOf(object["apiVersion"].text(), key.ns), object)),
                409);
}

Status AwaitCluster(kube::Api& api, std::string_view what, const std::function<bool()>& is_done) {
  for (const Duration until = Uptime() + std::chrono::minutes(2); !is_done();) {
    if (Uptime() > until) return Fail("gave up waiting for {}", what);
    for (const Duration next = Uptime() + Duration(500); Uptime() < next;) api.session().loop().Turn(Duration(100));
  }
  return {};
}

std::string NameSome(const std::vector<Value>& objects) {
  constexpr size_t kMaxNamed = 5;
  Strings names;
  for (const Value& object : std::span(objects).first(std::min(objects.size(), kMaxNamed))) {
    const ObjectKey key = KeyOf(object);
    names.push_back(key.ns.empty() ? key.Title() : fmt::format("{} in {}", key.Title(), key.ns));
  }
  return Join(names, ", ") +
         (objects.size() > kMaxNamed ? fmt::format(" and {} more", objects.size() - kMaxNamed) : "");
}

}  // namespace berth::client
