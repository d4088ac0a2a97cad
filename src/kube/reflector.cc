#include "kube/reflector.h"

#include "base/log.h"
#include "document/json.h"

namespace berth::kube {
namespace {

constexpr Seconds kLongestPause(5);

}  // namespace

Reflector::Reflector(Session& session, const ApiResource& resource, ListScope scope, Listener listener)
    : api_(session, 1), resource_(resource), scope_(std::move(scope)), listener_(std::move(listener)) {
  List("");
}

void Reflector::LookAgain() {
  failures_ = 0;
  if (absent_ && api_.pending() == 0) ListAfter({});
}

void Reflector::ListAfter(Duration pause) {
  api_.After(pause, [this, number = ++pauses_] {
    if (number != pauses_) return;
    version_ = 0;
    refusal_.clear();
    List("");
  });
}

void Reflector::Complain(const std::string& error) {
  current_ = false;
  if (std::exchange(last_complaint_, error) != error)
    LogWarning(fmt::format("cannot follow {}: {}", resource_.plural, error));
}

void Reflector::List(const std::string& token) {
  listing_ += token.empty() ? 1 : 0;
  api_.Send(ListPage(resource_, version(), scope_, token), [this](const ApiReply& reply) { TakePage(reply); });
}

void Reflector::TakePage(const ApiReply& reply) {
  auto page = reply.Parsed();
  if (!page && reply.status != 404) refusal_ = page.error().message;
  // One API version can fail alone, if its conversion webhook is down, so try the next.
  if (!page && (reply.status == 404 || reply.status == 500) && version_ + 1 < resource_.versions.size()) {
    ++version_;
    return List("");
  }
  if (!page && resource_.custom && refusal_.empty()) {
    absent_ = true;
    FinishList();
    return ListAfter(Pause(++failures_, std::chrono::minutes(5)));
  }
  if (!page) {
    ++failed_lists_;
    Complain(refusal_.empty() ? page.error().message : refusal_);
    return ListAfter(Pause(++failures_, kLongestPause));
  }
  if (std::exchange(absent_, false)) {
    current_ = false;
    LogInfo(fmt::format("the cluster now has {} of {}", resource_.plural, version()));
  }
  const std::string token = (*page)["metadata"]["continue"].text();
  if (!token.empty()) List(token);
  for (Value& item : page->At("items").items()) Tell(item, false);
  if (!token.empty()) return;
  revision_ = (*page)["metadata"]["resourceVersion"].text();
  FinishList();
  Watch();
}

void Reflector::FinishList() {
  for (auto next = known_.begin(); next != known_.end();) {
    const auto entry = next++;
    if (entry->second.listing == listing_) continue;
    const size_t slash = entry->first.find('/');
    listener_({resource_.kind, entry->first.substr(0, slash), entry->first.substr(slash + 1)}, nullptr);
    known_.erase(entry);
  }
  current_ = ever_current_ = true;
  failed_lists_ = 0;
  last_complaint_.clear();
}

void Reflector::Tell(Value& object, bool gone) {
  NameKind(object, resource_, version());
  const ObjectKey key = KeyOf(object);
  const std::string id = key.ns + "/" + key.name;
  if (gone) {
    known_.erase(id);
    return listener_(key, nullptr);
  }
  const Known now{StableHash(object["metadata"]["resourceVersion"].text()), listing_};
  if (std::exchange(known_[id], now).version != now.version) listener_(key, &object);
}

void Reflector::Watch() {
  // The server ends each watch after this time, so that a dead connection can be told from a quiet one.
  const Seconds length = std::chrono::ceil<Seconds>(Pause(16, Seconds(240)));
  ApiCall call{.path = fmt::format("{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}{}{}",
                                   resource_.PathOf(version(), scope_.ns), length.count(), net::EscapeForUrl(revision_),
                                   scope_.query.empty() ? "" : "&", scope_.query),
               .timeout = length + Seconds(30),
               .on_data = [this](std::string_view data) { return TakeEvents(data); }};
  if (scope_.metadata_only) call.accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
  partial_line_.clear();
  api_.Send(std::move(call), [this, began = Uptime()](const ApiReply& reply) {
    failures_ = Uptime() - began > Seconds(10) ? 0 : failures_ + 1;
    const Duration pause = failures_ == 0 ? Duration(0) : Pause(failures_, kLongestPause);
    // After a failed watch, the reflector cannot know how stale it is until it has listed again.
    if (reply.status != 200 && reply.status != 410 && reply.status != 404) Complain(reply.error);
    if (!std::exchange(expired_, false) && reply.status == 200) return api_.After(pause, [this] { Watch(); });
    current_ = false;
    ListAfter(pause);
  });
}

bool Reflector::TakeEvents(std::string_view data) {
  partial_line_.append(data);
  size_t start = 0;
  for (size_t end = 0; (end = partial_line_.find('\n', start)) != std::string::npos; start = end + 1) {
    auto event = ParseJson(std::string_view(partial_line_).substr(start, end - start), "managedFields");
    const std::string type = event ? (*event)["type"].text() : "ERROR";
    if (type == "ERROR") {
      LogInfo(fmt::format("listing {} again: {}", resource_.plural,
                          event ? (*event)["object"]["message"].text() : event.error().message));
      expired_ = true;
      return false;
    }
    Value& object = event->At("object");
    revision_ = object["metadata"]["resourceVersion"].text();
    if (type != "BOOKMARK") Tell(object, type == "DELETED");
  }
  partial_line_.erase(0, start);
  return true;
}

}  // namespace berth::kube
