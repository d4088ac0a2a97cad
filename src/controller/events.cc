#include "controller/events.h"

#include "document/encoding.h"

namespace berth::controller {

void Events::Post(const ObjectKey& key, const std::string& uid, const char* type, std::string_view reason,
                  std::string_view message) {
  constexpr size_t kMaxQueued = 1000;
  constexpr size_t kLongestMessage = 1000;
  if (api_.pending() >= kMaxQueued) return;
  const std::string now = FormatTime(SystemClock().Now());
  const Value about = Value::Map({{"apiVersion", kube::ResourceOf(key.kind).versions.front()},
                                  {"kind", WrittenKind(key.kind)},
                                  {"namespace", key.ns},
                                  {"name", key.name},
                                  {"uid", uid}});
  const Value event = Value::Map({{"metadata", Value::Map({{"generateName", key.name.substr(0, 56) + "-"}})},
                                  {"involvedObject", about},
                                  {"type", type},
                                  {"reason", reason},
                                  {"message", MendUtf8(std::string(message.substr(0, kLongestMessage)))},
                                  {"source", Value::Map({{"component", kBerth}})},
                                  {"firstTimestamp", now},
                                  {"lastTimestamp", now},
                                  {"count", 1}});
  api_.Send(kube::Writing("POST", kube::PathOf(ObjectKey{"Event", key.ns}), event),
            [](const kube::ApiReply& /*reply*/) {});
}

}  // namespace berth::controller
