#include "kube/lease.h"

#include "base/log.h"

namespace berth::kube {
namespace {

constexpr const char* kAddressAnnotation = "berth.dev/address";

std::string MicroTime(Time time) {
  std::string text = FormatTime(time);
  return text.insert(text.size() - 1, fmt::format(".{:03}000", time.time_since_epoch().count() % 1000));
}

}  // namespace

Lease::Lease(Session& session, ObjectKey key, std::string identity, std::string address, Duration duration)
    : api_(session, 1),
      key_(std::move(key)),
      identity_(std::move(identity)),
      address_(std::move(address)),
      duration_(duration) {
  Step();
}

std::string Lease::holder_address() const { return holder().empty() ? "" : AnnotationOf(seen_, kAddressAnnotation); }

void Lease::StepLater(const std::string& error) {
  if (std::exchange(last_error_, error) != error && !error.empty())
    LogWarning(fmt::format("cannot use Lease {}/{}: {}", key_.ns, key_.name, error));
  api_.After(duration_ / 8, [this] { Step(); });
}

void Lease::Step() {
  if (resigned_) return;
  if (held() && last_error_.empty()) return Claim();
  api_.Send({.path = PathOf(key_), .timeout = duration_ / 3}, [this](const ApiReply& reply) { Consider(reply); });
}

void Lease::Consider(const ApiReply& reply) {
  const auto lease = reply.status == 404 ? Value() : reply.Parsed();
  if (!lease) return StepLater(lease.error().message);
  // A Lease that was deleted may have a holder who does not know yet.
  const bool was_anothers = !holder().empty() && holder() != identity_;
  if (lease->is_null() && was_anothers && Uptime() < seen_at_ + duration_) return StepLater("");
  if ((*lease)["spec"] != seen_["spec"]) seen_at_ = Uptime();
  seen_ = *lease;
  if (holder().empty() || holder() == identity_) return Claim();
  safe_until_ = {};
  if (Uptime() >= seen_at_ + Seconds(seen_["spec"]["leaseDurationSeconds"].AsInt())) {
    Claim();
  } else {
    StepLater("");
  }
}

void Lease::Claim() {
  if (resigned_) return;
  Value lease = seen_;
  if (seen_.is_null()) lease.At("metadata").At("name") = key_.name;
  Annotate(lease, kAddressAnnotation, address_);
  Annotate(lease, kQuotaKeeperAnnotation, quota_keeper_);
  Value& spec = lease.At("spec");
  const std::string now = MicroTime(SystemClock().Now());
  if (holder() != identity_) {
    spec.At("acquireTime") = now;
    spec.At("leaseTransitions") = spec["leaseTransitions"].AsInt(-1) + 1;
  }
  spec.At("holderIdentity") = identity_;
  spec.At("renewTime") = now;
  spec.At("leaseDurationSeconds") = std::chrono::ceil<Seconds>(duration_).count();
  ApiCall call = seen_.is_null() ? Writing("POST", PathOf(ObjectKey{key_.kind, key_.ns}), lease)
                                 : Writing("PUT", PathOf(key_), lease);
  call.timeout = duration_ / 3;
  api_.Send(std::move(call), [this, sent = Uptime()](const ApiReply& reply) {
    const auto written = reply.Parsed();
    // Losing a race for the Lease is not an error.
    if (!written) return StepLater(reply.status == 409 && !held() ? "" : written.error().message);
    seen_ = *written;
    seen_at_ = Uptime();
    term_ += held() ? 0 : 1;
    if (!resigned_) safe_until_ = sent + duration_ * 2 / 3;
    StepLater("");
  });
}

void Lease::Resign() {
  resigned_ = true;
  safe_until_ = {};
  while (api_.pending() > 0) api_.session().loop().Turn(Seconds(1));
  if (holder() != identity_) return;
  seen_.At("spec").At("holderIdentity") = "";
  ApiCall call = Writing("PUT", PathOf(key_), seen_);
  call.timeout = duration_ / 3;
  call.retries_on_429 = false;
  api_.Exchange(std::move(call));
}

}  // namespace berth::kube
