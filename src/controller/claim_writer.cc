#include "controller/claim_writer.h"

#include <algorithm>

#include "kube/resources.h"
#include "manifest/dra/claim_allocation.h"
#include "net/protobuf.h"

namespace berth::controller {
namespace {

// Another scheduler may have chosen a device before it saw berth's write, and writes its own claim within this time.
constexpr Seconds kRivalsLag(2);
constexpr Seconds kClaimWatchPatience(30);
constexpr Duration kClaimReviewPeriod(250);
constexpr const char* kProtobuf = "application/vnd.kubernetes.protobuf";

ObjectKey ClaimKey(const std::string& name) {
  ObjectKey key = scheduler::PodKey(name);
  key.kind = "ResourceClaim";
  return key;
}

// The lists are merged, and an allocation cannot be changed. So this needs no resourceVersion, and the pods that share
// a claim may write at the same time.
kube::ApiCall Reserving(const std::string& name, const std::string& uid, const Value& consumer, Value allocation) {
  Value status = Value::Map({{"reservedFor", Value::List({consumer})}});
  if (!allocation.is_null()) status.At("allocation") = std::move(allocation);
  const Value patch = Value::Map({{"metadata", Value::Map({{"uid", uid}})}, {"status", std::move(status)}});
  return kube::Patching(kube::PathOf(ClaimKey(name), "status"), patch, kube::kStrategicPatch);
}

// A claim's spec may not change by a byte, and any write in JSON would reformat the opaque parameters in it. So such a
// claim gets its finalizer in protobuf, where a field that is given again is merged.
kube::ApiCall AddingFinalizer(const std::string& name, const std::string& stored) {
  constexpr std::string_view kMagic("k8s\0", 4);
  enum Number : std::uint8_t { kMetadata = 1, kObject = 2, kFinalizers = 14 };
  const auto envelope = net::DecodeProto(stored.substr(std::min(kMagic.size(), stored.size())));
  const std::string object =
      envelope.value_or(net::ProtoFields{}).First(kObject) +
      net::EncodeProto({{kMetadata, net::EncodeProto({{kFinalizers, manifest::kClaimFinalizer}})}});
  return {"PUT", kube::PathOf(ClaimKey(name)), stored + net::EncodeProto({{kObject, object}}), kProtobuf};
}

Value AsConsumer(const Value& pod) {
  return Value::Map({{"resource", "pods"}, {"name", KeyOf(pod).name}, {"uid", UidOf(pod)}});
}

kube::ApiCall NamingExtendedClaim(const Value& pod, const Value& status) {
  const Value patch = Value::Map({{"metadata", Value::Map({{"uid", UidOf(pod)}})},
                                  {"status", Value::Map({{"extendedResourceClaimStatus", status}})}});
  return kube::Patching(kube::PathOf(KeyOf(pod), "status"), patch);
}

}  // namespace

void ClaimWriter::ObserveClaim(const ObjectKey& key, const Value* object) {
  scheduler_.Observe(key, object);
  unsettled_.insert(scheduler::PodId(key));
}

void ClaimWriter::ObservePod(const ObjectKey& key, const Value* pod) {
  rivals_.erase(key);
  if (pod != nullptr && HasFinished(*pod) && (*pod)["spec"]["schedulerName"].text() == kBerth) {
    const std::string& claim = (*pod)["status"]["extendedResourceClaimStatus"]["resourceClaimName"].text();
    if (!claim.empty()) unsettled_.insert(*ended_.insert(key.ns + "/" + claim).first);
  }
  if (pod == nullptr || !(*pod)["spec"]["nodeName"].text().empty() || (*pod)["spec"]["schedulerName"].text() == kBerth)
    return;
  Findings ignored;
  if (const manifest::PodSpec spec = manifest::ReadPod(Field(*pod, ignored));
      spec.has_claims() || manifest::WantsGpus(spec))
    rivals_.insert(key);
}

void ClaimWriter::SendInTurn(Writes writes, const kube::ApiReply& reply, Done done) {
  kube::ApiCall call = writes.front()(reply);
  writes.pop_front();
  api_.Send(std::move(call), [this, writes = std::move(writes), done = std::move(done)](const kube::ApiReply& answer) {
    if (!answer.ok() || writes.empty())
      return done(answer.ok() ? "" : "its ResourceClaim could not be allocated: " + answer.error);
    SendInTurn(writes, answer, done);
  });
}

Result<ClaimWriter::Writes> ClaimWriter::PlanWrites(const Value& pod, const HeldClaim& claim, const std::string& node) {
  const manifest::ResourceClaim* known = scheduler_.claims().Find(claim.name);
  if (known == nullptr) return Fail("its ResourceClaim {} has gone", Quoted(ClaimKey(claim.name).name));
  Writes writes;
  if (!known->has_finalizer && !known->written->devices["config"].is_null()) {
    writes = {[path = kube::PathOf(ClaimKey(claim.name))](const auto&) {
                return kube::ApiCall{.path = path, .accept = kProtobuf};
              },
              [name = claim.name](const kube::ApiReply& stored) { return AddingFinalizer(name, stored.body); }};
  } else if (!known->has_finalizer) {
    const Value patch = Value::Map(
        {{"metadata", Value::Map({{"uid", known->uid}, {"finalizers", Value::List({manifest::kClaimFinalizer})}})}});
    writes.emplace_back([call = kube::Patching(kube::PathOf(ClaimKey(claim.name)), patch, kube::kStrategicPatch)](
                            const auto&) { return call; });
  }
  Value allocation = known->devices ? Value()
                                    : manifest::WriteClaimAllocation(claim, known->uid, known->written->devices, node,
                                                                     scheduler_.devices());
  writes.emplace_back(
      [call = Reserving(claim.name, known->uid, AsConsumer(pod), std::move(allocation))](const auto&) { return call; });
  return writes;
}

Result<ClaimWriter::Writes> ClaimWriter::PlanExtendedWrites(const Value& pod, const HeldClaim& claim,
                                                            const std::string& node) {
  const manifest::ExtendedClaim made = BERTH_TRY(manifest::MakeExtendedClaim(pod, claim, scheduler_.devices()));
  const Value allocation = manifest::WriteClaimAllocation(made.claim, claim.name, made.object["spec"]["devices"], node,
                                                          scheduler_.devices());
  return Writes{[call = kube::Writing("POST", kube::PathOf(ObjectKey{"ResourceClaim", KeyOf(pod).ns}), made.object)](
                    const auto&) { return call; },
                [name = claim.name, consumer = AsConsumer(pod), allocation](const kube::ApiReply& created) {
                  return Reserving(name, UidOf(created.Parsed().value_or(Value())), consumer, allocation);
                },
                [call = NamingExtendedClaim(pod, made.pod_status)](const auto&) { return call; }};
}

Result<int> ClaimWriter::Write(const Value& pod, const Allocation& allocation, const Done& done) {
  std::vector<Writes> all;
  all.reserve(allocation.claims.size() + 1);
  for (const HeldClaim& claim : allocation.claims)
    all.push_back(BERTH_TRY(claim.is_extended ? PlanExtendedWrites(pod, claim, allocation.node)
                                              : PlanWrites(pod, claim, allocation.node)));
  // The kubelet would wait for the claim of an earlier try.
  if (!pod["status"]["extendedResourceClaimStatus"].is_null() &&
      std::ranges::none_of(allocation.claims, &HeldClaim::is_extended))
    all.push_back({[call = NamingExtendedClaim(pod, Value())](const auto&) { return call; }});
  for (Writes& writes : all) SendInTurn(std::move(writes), {}, done);
  return static_cast<int>(all.size());
}

Result<bool> ClaimWriter::IsConfirmed(const std::string& pod_uid, const Allocation& allocation, Duration age) const {
  for (const HeldClaim& claim : allocation.claims) {
    const manifest::ResourceClaim* known = scheduler_.claims().Find(claim.name);
    const std::string title = "its ResourceClaim " + Quoted(ClaimKey(claim.name).name);
    if (known == nullptr || !known->devices || !known->IsReservedFor(pod_uid))
      return age < kClaimWatchPatience ? Result<bool>(false) : Fail("{} was not seen to be allocated", title);
    if (!claim.HasDevicesOf({.devices = *known->devices})) return Fail("{} was allocated by another", title);
    if (known->is_deleting) return Fail("{} is being deleted", title);
    // Kubernetes takes the finalizer off just after it frees a claim, and would never again free one that lacks it.
    if (!known->has_finalizer) return Fail("{} lost its finalizer while it was allocated", title);
  }
  if (!rivals_.empty() && age < kRivalsLag) return false;
  const engine::Fleet& fleet = scheduler_.engine().fleet();
  const engine::NodeId node = fleet.IdOfNode(allocation.node);
  if (!fleet.HasRoomForClaims(node, allocation.claims)) return Fail("another claim has taken one of its devices");
  for (const HeldClaim& claim : allocation.claims) {
    // A claim that other pods use stays as it is, whatever becomes of its slice.
    if (scheduler_.claims().Find(claim.name)->reserved_for.size() > 1) continue;
    for (const HeldDevice& held : claim.devices) {
      if (const auto& devices = fleet.at(node).node->devices; !devices || devices->Find(held.id) < 0)
        return Fail("its device {} is no longer published", held.id.Title());
    }
  }
  return true;
}

// A pod that is placed again gets a new claim for its extended resources.
bool ClaimWriter::IsReplaced(const std::string& name, const manifest::ResourceClaim::Consumer& owner) const {
  const std::string id = ClaimKey(name).ns + "/" + owner.name;
  const PodRecord* pod = pod_cache_.Find(id);
  if (pod == nullptr || pod->uid != owner.uid || !pod->ours) return false;
  const Allocation* held = scheduler_.engine().AllocationOf(id);
  if (held != nullptr && std::ranges::count(held->claims, name, &HeldClaim::name) > 0) return false;
  return pod->stage < PodRecord::Stage::kBound ||
         (held != nullptr && std::ranges::any_of(held->claims, &HeldClaim::is_extended));
}

bool ClaimWriter::Review(const std::string& name, const manifest::ResourceClaim& claim) {
  const ObjectKey key = ClaimKey(name);
  const auto stage_of = [&](const manifest::ResourceClaim::Consumer& consumer) {
    const PodRecord* pod = consumer.is_pod ? pod_cache_.Find(key.ns + "/" + consumer.name) : nullptr;
    return pod != nullptr && pod->uid == consumer.uid ? pod->stage : PodRecord::Stage::kEnded;
  };
  Value leaving = Value::List();
  bool is_settled = !claim.extends || stage_of(*claim.extends) > PodRecord::Stage::kBinding;
  const bool is_replaced = claim.extends && (ended_.contains(name) || IsReplaced(name, *claim.extends));
  for (const manifest::ResourceClaim::Consumer& consumer : claim.reserved_for) {
    is_settled &= stage_of(consumer) > PodRecord::Stage::kBinding;
    if (is_replaced || stage_of(consumer) == PodRecord::Stage::kWaiting)
      leaving.Append(Value::Map({{"$patch", "delete"}, {"uid", consumer.uid}}));
  }
  if (leaving.items().empty() && !is_replaced) return is_settled;
  if (!clearing_.insert(name).second) return false;
  Value patch = Value::Map({{"metadata", Value::Map({{"resourceVersion", claim.version}})}});
  kube::ApiCall call = kube::Deleting(key, claim.uid);
  if (!leaving.items().empty()) {
    patch.At("status") = leaving.items().size() < claim.reserved_for.size()
                             ? Value::Map({{"reservedFor", std::move(leaving)}})
                             : Value::Map({{"reservedFor", Value()}, {"allocation", Value()}, {"devices", Value()}});
    call = kube::Patching(kube::PathOf(key, "status"), patch, kube::kStrategicPatch);
  } else if (claim.has_finalizer) {
    patch.At("metadata").At("finalizers") = Value();
    call = kube::Patching(kube::PathOf(key), patch);
  }
  api_.Send(std::move(call), [this, name](const kube::ApiReply& reply) {
    if (!reply.ok() && reply.status != 409 && reply.status != 404)
      LogWarning(fmt::format("cannot give back ResourceClaim {}: {}", name, reply.error));
    api_.After(reply.ok() ? Duration(0) : Seconds(1), [this, name] { clearing_.erase(name); });
  });
  return false;
}

void ClaimWriter::Step() {
  if (unsettled_.empty() || Uptime() < next_review_) return;
  next_review_ = Uptime() + kClaimReviewPeriod;
  std::erase_if(unsettled_, [&](const std::string& name) {
    const manifest::ResourceClaim* claim = scheduler_.claims().Find(name);
    if (claim == nullptr) ended_.erase(name);
    return claim == nullptr || Review(name, *claim);
  });
}

}  // namespace berth::controller
