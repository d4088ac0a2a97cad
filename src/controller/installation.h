// How berth is installed in this cluster: its webhook's configuration, the certificate for that, and whether Kueue is
// running beside it.
//
// The certificate and its CA are kept in the chart's Secret. The leader renews each when a third of its life is left. A
// new CA is added to the webhook's caBundle before anything that it signed is served; the previous CA stays there too.
#pragma once

#include <list>

#include "controller/certificate.h"
#include "kube/reflector.h"
#include "model/selector.h"
#include "net/web_server.h"

namespace berth::controller {

class Installation {
 public:
  // The session and the server must outlive it.
  Installation(kube::Session& session, net::WebServer& server, std::string ns, Duration certificate_lifetime,
               Strings kueue_namespaces);

  void Step(bool leads);

  [[nodiscard]] bool is_known() const;
  // Whether the API server would accept the certificate that is being served.
  [[nodiscard]] bool is_trusted() const { return !served_.empty(); }
  [[nodiscard]] bool Serves(const Labels& namespace_labels) const;
  [[nodiscard]] bool kueue_is_running() const;
  // Incremented whenever the result of Serves() may have changed.
  [[nodiscard]] int version() const { return version_; }

  // The CA bundle that verifies other replicas.
  [[nodiscard]] std::string authorities() const { return Stored("ca.crt"); }
  [[nodiscard]] std::string host() const { return fmt::format("{}.{}.svc", kBerth, ns_); }

  kube::Api& api() { return api_; }

 private:
  [[nodiscard]] std::string Stored(const char* key) const;
  [[nodiscard]] Strings Hosts() const;
  [[nodiscard]] bool IsPublished() const;
  void Serve();
  Status Renew();
  void Write(kube::ApiCall call);

  net::WebServer& server_;
  std::string ns_;
  Duration lifetime_;
  kube::Api api_;
  Value secret_;
  Value configuration_;
  std::vector<Selector> namespaces_;
  std::map<std::string, Time> kueue_until_;  // When Kueue counts as gone, by its Lease's namespace.
  std::string served_;
  std::list<kube::Reflector> reflectors_;
  int version_ = 0;
  Duration next_look_{};
};

}  // namespace berth::controller
