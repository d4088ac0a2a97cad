#include "kube/any_kind.h"

#include <algorithm>

#include "kube/resources.h"

namespace berth::kube {

void FetchMetadata(Api& api, const std::string& ns, const Value& reference, std::function<void(Result<Value>)> done) {
  // Any user can write an owner reference, so its parts are escaped, and dots alone are no part of a path.
  Strings parts = Split(reference["apiVersion"].text(), '/');
  const auto is_dots = [](const std::string& part) { return part.find_first_not_of('.') == std::string::npos; };
  if (parts.size() > 2 || std::ranges::any_of(parts, is_dots) || is_dots(reference["name"].text()))
    return api.After({}, [done = std::move(done)] { done(Fail(ErrorCode::kNotFound, "it names no object")); });
  std::ranges::transform(parts, parts.begin(), [](const std::string& part) { return net::EscapeForUrl(part); });
  const std::string version = Join(parts, "/");
  api.Send({.path = (version == "v1" ? "/api/" : "/apis/") + version}, [=, &api](const ApiReply& listed) {
    const auto group = listed.Parsed();
    if (!group) return done(tl::unexpected(group.error()));
    const std::vector<Value>& all = (*group)["resources"].items();
    const auto found = std::ranges::find_if(all, [&](const Value& each) {
      return each["kind"] == reference["kind"] && each["name"].text().find('/') == std::string::npos;
    });
    if (found == all.end()) return done(Fail(ErrorCode::kNotFound, "the cluster has no such kind"));
    const ApiResource resource{.plural = (*found)["name"].text(), .namespaced = (*found)["namespaced"].IsTrue()};
    api.Send({.path = resource.PathOf(version, ns, reference["name"].text()),
              .accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"},
             [=](const ApiReply& reply) {
               if (reply.status == 403)
                 return done(Fail(ErrorCode::kForbidden, "{}.{}", resource.plural, Split(version, '/').front()));
               done(reply.Parsed().map([&](const Value& object) {
                 return Value::Map({{"apiVersion", reference["apiVersion"]},
                                    {"kind", reference["kind"]},
                                    {"metadata", object["metadata"]}});
               }));
             });
  });
}

}  // namespace berth::kube
