#include "standalone/server/access.h"

#include "api/submitter.h"
#include "manifest/core/nodes.h"

namespace berth::standalone {
namespace {

tl::unexpected<Error> NotYours(const Value& object) {
  return Fail("{} belongs to {}; only they and root may use it", KeyOf(object).Title(), SubmitterOf(object));
}

// Simulated cards have no keeper to say that a change is waiting for their jobs.
Value WriteLiveNode(const engine::NodeState& state) {
  Value node = manifest::WriteNode(*state.node);
  if (state.changing != 0 && LabelOf(node, kMigStateLabel) == "success")
    node.At("metadata").At("labels").At(kMigStateLabel) = "pending";
  return node;
}

void ForEachVisible(const Call& call, const std::string& kind, const std::string& ns,
                    const std::function<void(Value)>& visit) {
  if (kind == "Node") {
    for (const engine::NodeState* state : call.cluster.scheduler().engine().fleet().nodes())
      visit(WriteLiveNode(*state));
    return;
  }
  call.store.ForEach(kind, ns, [&](Value object) {
    if (MaySee(call.caller, object)) visit(std::move(object));
  });
}

tl::unexpected<Error> NotFound(const Call& call, const ObjectKey& key) {
  Strings names;
  std::string elsewhere;
  ForEachVisible(call, key.kind, "", [&](const Value& object) {
    const ObjectKey other = KeyOf(object);
    if (other.ns == key.ns) names.push_back(other.name);
    if (other.name == key.name) elsewhere = fmt::format("; there is one in another namespace, so add -n {}", other.ns);
  });
  return Fail("{} not found{}", key.Title(), elsewhere.empty() ? DidYouMean(key.name, names) : elsewhere);
}

}  // namespace

bool IsWorkload(const ObjectKey& key) {
  const Kind* kind = FindKind(key.kind);
  return kind != nullptr && kind->role == Kind::Role::kWorkload;
}

uid_t SubmitterUid(const Value& workload) { return SubmittingUserOf(workload).uid; }

std::string SubmitterOf(const Value& workload) { return AccountOf(SubmitterUid(workload)).name; }

bool MaySee(const Caller& caller, const Value& object) {
  const Kind* kind = FindKind(object["kind"].text());
  if (kind == nullptr) return false;
  return caller.is_admin || kind->role != Kind::Role::kWorkload || SubmitterUid(object) == caller.user.uid;
}

Status CheckMayChange(const Caller& caller, const ObjectKey& key, const Value* existing) {
  if (key.kind == "GpuNode")
    return Fail("berth writes GpuNodes itself; use `berth label node/{}` to label the node", key.name);
  if (!IsWorkload(key) && !caller.is_admin) return Fail("only root may change {}; ask them, or use sudo", key.Title());
  if (existing != nullptr && !MaySee(caller, *existing)) return NotYours(*existing);
  return {};
}

ObjectKey RequestedKey(const Value& request) {
  const Kind* kind = FindKind(request["kind"].text());
  return {request["kind"].text(), kind != nullptr && kind->namespaced ? request["namespace"].text() : "",
          request["name"].text()};
}

bool Exists(const Call& call, const ObjectKey& key) {
  if (key.kind == "Node") return call.cluster.scheduler().engine().fleet().Find(key.name) != nullptr;
  return call.store.Get(key).has_value();
}

Result<Value> Fetch(const Call& call, const ObjectKey& key) {
  if (FindKind(key.kind) == nullptr) return Fail("berth has no kind {}", Quoted(key.kind));
  if (key.kind == "Node") {
    const engine::NodeState* state = call.cluster.scheduler().engine().fleet().Find(key.name);
    if (state == nullptr) return NotFound(call, key);
    return WriteLiveNode(*state);
  }
  auto object = call.store.Get(key);
  if (!object) return NotFound(call, key);
  if (!MaySee(call.caller, *object)) return NotYours(*object);
  return std::move(*object);
}

Result<std::vector<Value>> Select(const Call& call) {
  ObjectKey key = RequestedKey(call.request);
  std::vector<Value> objects;
  for (const Value& name : call.request["names"].items()) {
    key.name = name.text();
    if (call.request["ignoreMissing"].IsTrue() && !Exists(call, key)) continue;
    objects.push_back(BERTH_TRY(Fetch(call, key)));
  }
  if (!call.request["names"].items().empty()) return objects;
  const Selector selector = BERTH_TRY(ParseSelector(call.request["selector"].text()));
  ForEachVisible(call, key.kind, key.ns, [&](Value object) {
    if (Matches(selector, object["metadata"]["labels"].AsStringMap())) objects.push_back(std::move(object));
  });
  return objects;
}

}  // namespace berth::standalone
