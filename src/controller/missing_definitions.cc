#include "controller/missing_definitions.h"

#include "base/log.h"

namespace berth::controller {

MissingDefinitions::MissingDefinitions(kube::Session& session, const std::string& ns)
    : reflector_(session, kube::ResourceOf("ConfigMap"), kube::ListScope::Named(ns, "berth-crds"),
                 [this](const ObjectKey& /*key*/, const Value* object) {
                   due_ = object != nullptr ? (*object)["data"].AsStringMap() : StringMap{};
                   next_try_ = {};
                 }) {}

void MissingDefinitions::Create(kube::Api& api) {
  if (due_.empty() || Uptime() < next_try_) return;
  next_try_ = Uptime() + Seconds(30);
  for (const auto& [name, text] : due_) {
    api.Send({.method = "POST", .path = kube::PathOf(ObjectKey{"CustomResourceDefinition"}), .body = text},
             [this, made = name](const kube::ApiReply& reply) {
               if (reply.ok()) LogInfo("created the CRD " + made);
               if (!reply.ok() && reply.status != 409)
                 return LogWarning(fmt::format("cannot create the CRD {}: {}", made, reply.error));
               due_.erase(made);
             });
  }
}

}  // namespace berth::controller
