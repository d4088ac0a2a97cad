// An API server in memory, behind Kubernetes' own requests. In a storm, calls are slow, fail before or after they take
// effect, or are the last that their sender makes; and watches stall, repeat, end and expire.
#pragma once

#include <list>

#include "document/json.h"
#include "kube/resources.h"
#include "unit/fault_story.h"
#include "unit/patch.h"

namespace berth::testing {

class FaultyApi {
 public:
  // No call takes effect later than this after it was sent.
  static constexpr Seconds kSlowest{3};

  explicit FaultyApi(FaultStory& story) : story_(story) {}

  [[nodiscard]] Value Get(const ObjectKey& key) const { return objects_.contains(key) ? objects_.at(key) : Value(); }
  // They stay valid until they are written.
  [[nodiscard]] std::vector<const Value*> All(const std::string& kind) const {
    std::vector<const Value*> all;
    for (auto next = objects_.lower_bound({kind}); next != objects_.end() && next->first.kind == kind; ++next)
      all.push_back(&next->second);
    return all;
  }
  [[nodiscard]] std::int64_t revision() const { return revision_; }

  void Put(Value object) {
    const ObjectKey key = KeyOf(object);
    Value& stored = objects_[key];
    if (object == stored) return;
    const bool is_new = stored.is_null();
    const std::int64_t generation =
        stored["metadata"]["generation"].AsInt() + (object["spec"] == stored["spec"] ? 0 : 1);
    Value& metadata = object.At("metadata");
    if (is_new) metadata.At("uid") = fmt::format("uid-{}", revision_);
    if (is_new) metadata.At("creationTimestamp") = FormatTime(story_.now);
    metadata.At("generation") = generation;
    stored = std::move(object);
    const Value& own = stored["metadata"];
    if (own["deletionGracePeriodSeconds"].text() == "0" && own["finalizers"].items().empty()) {
      Erase(key);
    } else {
      Record(is_new ? "ADDED" : "MODIFIED", stored);
    }
  }
  void Erase(const ObjectKey& key) {
    if (auto entry = objects_.extract(key)) Record("DELETED", entry.mapped());
  }
  void DeletePod(Value pod, bool by_force = false) {
    const bool at_once = by_force || HasFinished(pod) || pod["spec"]["nodeName"].is_null();
    if (!IsBeingDeleted(pod)) pod.At("metadata").At("deletionTimestamp") = FormatTime(story_.now);
    if (at_once) pod.At("metadata").At("deletionGracePeriodSeconds") = 0;
    Put(std::move(pod));
  }
  void EvictPod(Value pod) {
    if (!HasFinished(pod)) SetCondition(pod, kDisrupted, true, "EvictionByEvictionAPI");
    DeletePod(std::move(pod));
  }

  std::unique_ptr<net::HttpClient> Connect(EventLoop& loop) {
    has_cut_off = false;
    return std::make_unique<Client>(*this, loop);
  }

  void Step() {
    for (auto call = calls_.begin(); call != calls_.end();) {
      const bool is_over = call->due <= story_.now && Serve(*call);
      call = is_over ? calls_.erase(call) : std::next(call);
    }
  }

  bool has_cut_off = false;  // The client has died at a write, and nothing that it sent since has counted.
  std::function<void()> on_bind;

 private:
  struct Call {
    net::HttpRequest request;
    const void* owner;
    net::HttpClient::Done done;  // Null once it is forgotten.
    Time due;
    std::optional<net::HttpResponse> response;
    const std::vector<std::pair<std::int64_t, std::string>>* events = nullptr;  // Of a watch.
    size_t told = 0;
  };
  struct Target {
    ObjectKey key;
    std::string part;
  };

  class Client final : public net::HttpClient {
   public:
    Client(FaultyApi& api, EventLoop& loop) : api_(api), loop_(loop) {}

    void Start(net::HttpRequest request, const void* owner, Done done) override {
      FaultStory& story = api_.story_;
      api_.has_cut_off |= request.method != "GET" && story.GoesWrong(1);
      const Seconds delay(story.GoesWrong(10) ? story.Pick(1, kSlowest.count()) : 0);
      if (!api_.has_cut_off) api_.calls_.push_back({std::move(request), owner, std::move(done), story.now + delay});
    }
    void Forget(const void* owner) override {
      for (Call& call : api_.calls_) call.done = call.owner == owner ? nullptr : call.done;
    }
    EventLoop& loop() override { return loop_; }

   private:
    FaultyApi& api_;
    EventLoop& loop_;
  };

  void Record(const char* type, Value& object) {
    object.At("metadata").At("resourceVersion") = std::to_string(++revision_);
    events_[object["kind"].text()].emplace_back(
        revision_, fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, ToJson(object)));
  }

  static Target TargetOf(const std::string& url) {
    Strings parts = Split(Split(url, '?').front(), '/');
    const std::string version = parts[1] == "api" ? parts[2] : parts[2] + "/" + parts[3];
    parts.erase(parts.begin(), parts.begin() + (parts[1] == "api" ? 3 : 4));
    const bool has_namespace = parts.size() > 2 && parts[0] == "namespaces";
    const std::string ns = has_namespace ? parts[1] : "";
    if (has_namespace) parts.erase(parts.begin(), parts.begin() + 2);
    parts.resize(3);
    const auto resource = std::ranges::find_if(kube::ApiResources(), [&](const kube::ApiResource& each) {
      return each.plural == parts[0] && Contains(each.versions, version);
    });
    return {{resource->kind, ns, parts[1]}, parts[2]};
  }

  // Says whether the call is over.
  bool Serve(Call& call) {
    if (call.response) {
      if (call.done) call.done(*call.response);
      return true;
    }
    if (call.request.on_data) return !call.done || Stream(call);
    const bool fails = story_.GoesWrong(call.request.method == "GET" ? 2 : 10);
    if (fails)
      story_.Note(TargetOf(call.request.url).part == "binding" ? "failed bind" : "failed call", call.request.url);
    if (!fails || story_.GoesWrong(40)) call.response = Answer(call.request);
    if (fails)
      call.response = call.response ? net::HttpResponse{.error = "the reply was lost"}
                                    : net::HttpResponse{std::array{429, 500, 403}[story_.Pick(0, 2)], "{}"};
    call.due = story_.now + Seconds(story_.GoesWrong(10) ? story_.Pick(1, 5) : 0);
    return false;
  }

  bool Stream(Call& call) {
    if (call.events == nullptr) {
      call.events = &events_[TargetOf(call.request.url).key.kind];
      const std::int64_t from = *ParseInt(net::QueryOf(call.request.url).at("resourceVersion"));
      call.told = std::ranges::count_if(*call.events, [&](const auto& event) { return event.first <= from; });
    }
    for (; call.told < call.events->size(); ++call.told) {
      const std::string event = (*call.events)[call.told].second;
      if (story_.GoesWrong(2)) {
        story_.Note("late event", TargetOf(call.request.url).key.kind);
        call.due = story_.now + Seconds(story_.Pick(1, 20));
        return false;
      }
      if (story_.GoesWrong(1)) {
        const bool expires = story_.GoesWrong(60);
        story_.Note(expires ? "lost events" : "ended watch", TargetOf(call.request.url).key.kind);
        if (expires)
          call.request.on_data(R"({"type": "ERROR", "object": {"message": "too old"}})"
                               "\n");
        call.done({200});
        return true;
      }
      const bool repeats = story_.GoesWrong(2);
      if (repeats) ++story_.counts["repeated event"];
      call.request.on_data(repeats ? event + event : event);
    }
    return false;
  }

  net::HttpResponse List(const std::string& kind) const {
    std::string items;
    for (const Value* object : All(kind)) items += (items.empty() ? "" : ",") + ToJson(*object);
    return {200, fmt::format(R"({{"metadata": {{"resourceVersion": "{}"}}, "items": [{}]}})", revision_, items)};
  }

  net::HttpResponse Answer(const net::HttpRequest& request) {
    const auto [key, part] = TargetOf(request.url);
    if (key.kind == "Event") return {201, "{}"};
    if (key.name.empty()) return request.method == "GET" ? List(key.kind) : Create(key.ns, *ParseJson(request.body));
    Value object = Get(key);
    if (object.is_null()) return {404, R"({"message": "not found"})"};
    if (request.method == "GET") return {200, ToJson(object)};
    const Value body = *ParseJson(request.body);
    for (const Value* asked : {&body["metadata"], &body["preconditions"], &body["deleteOptions"]["preconditions"]}) {
      for (const char* field : {"uid", "resourceVersion"}) {
        if (!(*asked)[field].is_null() && (*asked)[field] != object["metadata"][field])
          return {409, R"({"message": "it has changed"})"};
      }
    }
    if (part == "binding") return Bind(std::move(object), body);
    if (const Value& allocation = object["status"]["allocation"];
        !allocation.is_null() && body["status"]["allocation"].is_map() && body["status"]["allocation"] != allocation)
      return {422, R"({"message": "an allocation is immutable"})"};
    if (request.method == "PATCH") {
      if (key.kind == "ResourceClaim" && part == "status")
        story_.Note(body["status"]["reservedFor"].is_null() ? "claim taken back" : "claim written", key.name);
      if (key.kind == "Job") story_.Tell(fmt::format("{} gets {}", key.name, ToJson(body["spec"])));
      ApplyPatch(object, body);
      Put(std::move(object));
    } else {
      if (part == "eviction") {
        EvictPod(std::move(object));
      } else {
        DeletePod(std::move(object), body["gracePeriodSeconds"].text() == "0");
      }
    }
    return {200, "{}"};
  }

  net::HttpResponse Create(const std::string& ns, Value object) {
    object.At("metadata").At("namespace") = ns;
    const ObjectKey key = KeyOf(object);
    if (objects_.contains(key)) return {409, R"({"message": "it exists"})"};
    Put(std::move(object));
    return {201, ToJson(Get(key))};
  }

  net::HttpResponse Bind(Value pod, const Value& binding) {
    if (IsBeingDeleted(pod) || !pod["spec"]["nodeName"].is_null()) return {409, R"({"message": "it is not waiting"})"};
    pod.At("spec").At("nodeName") = binding["target"]["name"];
    ApplyPatch(pod.At("metadata").At("annotations"), binding["metadata"]["annotations"]);
    SetCondition(pod, "PodScheduled", true);
    story_.Note("bind", fmt::format("{} to {} {}", KeyOf(pod).name, pod["spec"]["nodeName"].text(),
                                    AnnotationOf(pod, kGpusAnnotation)));
    Put(std::move(pod));
    on_bind();
    return {201, "{}"};
  }

  FaultStory& story_;
  std::map<ObjectKey, Value> objects_;
  std::map<std::string, std::vector<std::pair<std::int64_t, std::string>>> events_;  // By kind.
  std::int64_t revision_ = 0;
  std::list<Call> calls_;
};

}  // namespace berth::testing
