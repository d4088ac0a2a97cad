#include "controller/installation.h"

#include <algorithm>

#include "base/log.h"
#include "kube/lease.h"
#include "manifest/core/selectors.h"

namespace berth::controller {
namespace {

constexpr int kLeavesPerAuthority = 12;

std::string HostOf(const std::string& url) {
  const std::string rest = url.substr(url.find("://") + 3);
  return rest.starts_with('[') ? rest.substr(1, rest.find(']') - 1) : rest.substr(0, rest.find_first_of(":/"));
}

}  // namespace

Installation::Installation(kube::Session& session, net::WebServer& server, std::string ns,
                           Duration certificate_lifetime, Strings kueue_namespaces)
    : server_(server), ns_(std::move(ns)), lifetime_(certificate_lifetime), api_(session, 1) {
  // Probes must be answered before there is a certificate that anyone trusts.
  if (const auto temporary = MakeCertificate(nullptr, {}, SystemClock().Now(), lifetime_))
    static_cast<void>(server_.SetCertificate(temporary->certificate, temporary->key));
  reflectors_.emplace_back(session, kube::ResourceOf("Secret"), kube::ListScope::Named(ns_, kBerth),
                           [this](const ObjectKey& /*key*/, const Value* object) {
                             secret_ = object != nullptr ? *object : Value();
                             next_look_ = {};
                           });
  reflectors_.emplace_back(session, kube::ResourceOf("MutatingWebhookConfiguration"),
                           kube::ListScope::Named("", kBerth), [this](const ObjectKey& /*key*/, const Value* object) {
                             configuration_ = object != nullptr ? *object : Value();
                             namespaces_.clear();
                             Findings ignored;
                             for (const Field& webhook : Field(configuration_, ignored)["webhooks"].Items()) {
                               if (webhook["name"].Text() == "gpu-pods.berth.dev")
                                 namespaces_.push_back(manifest::ReadLabelSelector(webhook["namespaceSelector"]));
                             }
                             ++version_;
                             next_look_ = {};
                           });
  reflectors_.emplace_back(session, kube::ResourceOf("Lease"), kube::ListScope::Named("", kube::kKueueLease),
                           [this, trusted = std::move(kueue_namespaces)](const ObjectKey& key, const Value* object) {
                             if (!Contains(trusted, key.ns)) return;  // Any user can make a Lease of this name.
                             kueue_until_.erase(key.ns);
                             const auto renewed =
                                 object != nullptr ? ParseTime((*object)["spec"]["renewTime"].text()) : std::nullopt;
                             if (renewed)
                               kueue_until_[key.ns] = std::min(*renewed, SystemClock().Now()) + kube::kKueueGrace;
                           });
}

bool Installation::is_known() const { return std::ranges::all_of(reflectors_, &kube::Reflector::current); }

bool Installation::Serves(const Labels& namespace_labels) const {
  return std::ranges::any_of(namespaces_,
                             [&](const Selector& selector) { return Matches(selector, namespace_labels); });
}

bool Installation::kueue_is_running() const {
  return std::ranges::any_of(kueue_until_, [](const auto& entry) { return SystemClock().Now() < entry.second; });
}

std::string Installation::Stored(const char* key) const { return FromBase64(secret_["data"][key].text()).value_or(""); }

Strings Installation::Hosts() const {
  Strings hosts{host()};
  for (const Value& webhook : configuration_["webhooks"].items()) {
    const Value& service = webhook["clientConfig"]["service"];
    std::string name = service.is_null()
                           ? HostOf(webhook["clientConfig"]["url"].text())
                           : fmt::format("{}.{}.svc", service["name"].text(), service["namespace"].text());
    if (!Contains(hosts, name)) hosts.push_back(std::move(name));
  }
  return hosts;
}

bool Installation::IsPublished() const {
  return std::ranges::all_of(configuration_["webhooks"].items(), [&](const Value& webhook) {
    return webhook["clientConfig"]["caBundle"] == secret_["data"]["ca.crt"];
  });
}

void Installation::Step(bool leads) {
  if (Uptime() < next_look_ || !is_known() || api_.pending() > 0) return;
  next_look_ = Uptime() + std::min<Duration>(lifetime_ / 20, Seconds(leads ? 60 : 1));
  if (IsPublished()) Serve();
  if (const Status renewed = leads && !secret_.is_null() ? Renew() : Status(); !renewed)
    LogWarning(renewed.error().message);
}

void Installation::Serve() {
  const KeyPair leaf{Stored("tls.crt"), Stored("tls.key")};
  if (leaf.certificate == served_) return;
  const KeyPair authority{authorities()};
  if (ValidUntil(leaf, &authority, Hosts()) && server_.SetCertificate(leaf.certificate, leaf.key))
    served_ = leaf.certificate;
}

Status Installation::Renew() {
  const Time now = SystemClock().Now();
  const Duration authority_lifetime = kLeavesPerAuthority * lifetime_;
  KeyPair authority{FirstCertificate(authorities()), Stored("ca.key")};
  std::string bundle = authorities();
  if (ValidUntil(authority, nullptr, {}) < now + authority_lifetime / 3) {
    // The last authority stays trusted even if its key is lost, since replicas still serve what it signed.
    const std::string last = authority.certificate;
    authority = BERTH_TRY(MakeCertificate(nullptr, {}, now, authority_lifetime));
    bundle = authority.certificate + last;
  }
  if (ValidUntil({Stored("tls.crt"), Stored("tls.key")}, &authority, Hosts()) < now + lifetime_ / 3) {
    const KeyPair leaf = BERTH_TRY(MakeCertificate(&authority, Hosts(), now, lifetime_));
    Value secret = secret_;

    secret.At("data") = Value::Map({{"ca.crt", ToBase64(bundle)},
                                    {"ca.key", ToBase64(authority.key)},
                                    {"tls.crt", ToBase64(leaf.certificate)},
                                    {"tls.key", ToBase64(leaf.key)}});
    LogInfo("making a certificate for " + Join(Hosts(), ", "));
    Write(kube::Writing("PUT", kube::PathOf(secret), secret));
  } else if (!IsPublished()) {
    Value patch;
    for (const Value& webhook : configuration_["webhooks"].items()) {
      patch.At("webhooks")
          .Append(
              Value::Map({{"name", webhook["name"]}, {"clientConfig", Value::Map({{"caBundle", ToBase64(bundle)}})}}));
    }
    patch.At("metadata").At("resourceVersion") = configuration_["metadata"]["resourceVersion"];
    Write(kube::Patching(kube::PathOf(configuration_), patch, kube::kStrategicPatch));
  }
  return {};
}

void Installation::Write(kube::ApiCall call) {
  api_.Send(std::move(call), [this](const kube::ApiReply& reply) {
    if (reply.ok()) return;
    if (reply.status != 409) LogWarning("cannot store the webhook's certificate: " + reply.error);
    next_look_ = Uptime() + Seconds(2);
  });
}

}  // namespace berth::controller
