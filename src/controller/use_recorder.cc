#include "controller/use_recorder.h"

#include "base/log.h"
#include "document/json.h"
#include "manifest/core/usage_limit.h"

namespace berth::controller {

UseRecorder::UseRecorder(kube::Session& session, scheduler::Scheduler& scheduler, const std::string& ns)
    : scheduler_(scheduler),
      reflector_(
          session, kube::ResourceOf("Secret"), kube::ListScope::Named(ns, "berth-use"),
          [this](const ObjectKey& /*key*/, const Value* object) { secret_ = object != nullptr ? *object : Value(); }) {}

void UseRecorder::Restore() {
  restored_ = true;
  const auto stored = ParseJson(FromBase64(secret_["data"]["use.json"].text()).value_or(""));
  if (stored) scheduler_.RestoreUse(manifest::ReadUseRecord(*stored));
}

void UseRecorder::Save(kube::Api& api) {
  if (!restored_ || secret_.is_null()) return;
  saved_at_ = Uptime();
  changed_ = false;
  const UseRecord record = scheduler_.engine().RecordUse();
  if (record.spend.empty() && record.past_use.empty()) return;
  Value patch;
  patch.At("data").At("use.json") = ToBase64(ToJson(manifest::WriteUseRecord(record)));
  api.Send(kube::Patching(kube::PathOf(secret_), patch), [](const kube::ApiReply& reply) {
    if (!reply.ok()) LogWarning("cannot store this month's spend: " + reply.error);
  });
}

void UseRecorder::Step(kube::Api& api) {
  const engine::Engine& engine = scheduler_.engine();
  if (Uptime() < saved_at_ + Seconds(changed_ ? 10 : 60) || (!changed_ && engine.running_pods() == 0)) return;
  Save(api);
  // Everyone may read a status, so it leaves out single users.
  std::map<std::string, Value> written;
  for (const auto& [name, limit] : engine.policy().usage_limits) {
    if (!limit.users.empty()) continue;
    const Value& status = written[name] = Value::Map({{"use", manifest::WriteLimitUse(engine.UseOfLimit(name))}});
    if (status != statuses_[name])
      api.Send(
          kube::Patching(kube::PathOf(ObjectKey{"UsageLimit", "", name}, "status"), Value::Map({{"status", status}})),
          [](const kube::ApiReply& /*reply*/) {});
  }
  statuses_ = std::move(written);
}

}  // namespace berth::controller
