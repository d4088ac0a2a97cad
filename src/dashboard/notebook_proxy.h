// The proxy in front of notebooks, for one connection. A request passes only with the cookie of its host, and only from
// that host's own pages.
#pragma once

#include <atomic>
#include <future>

#include "dashboard/connector.h"
#include "dashboard/hosts.h"

namespace berth::dashboard {

// The path at which a one-time ticket is exchanged for the notebook's cookie.
inline constexpr const char* kTicketPath = "/.berth/enter";

class NotebookProxy {
 public:
  // The arguments must outlive this object. `private_headers` are not forwarded to the notebook.
  NotebookProxy(net::HttpConnection& browser, const Hosts& hosts, SessionStore& sessions, Connector& connector,
                const Strings& private_headers)
      : browser_(browser),
        hosts_(hosts),
        sessions_(sessions),
        connector_(connector),
        private_headers_(private_headers) {}

  // Returns whether the connection can be reused. `vouched` is the user that an authenticating proxy names, or null.
  bool Serve(const net::HttpHead& request, const std::string& label, const Visitor* vouched,
             std::atomic<bool>& trusted);

 private:
  [[nodiscard]] std::string CookieName() const { return hosts_.is_secure() ? "__Host-berth" : "berth"; }
  [[nodiscard]] net::Page Notice(const net::HttpHead& request, int status, std::string_view text,
                                 std::string_view refresh = "", const Credential* credential = nullptr) const;
  net::Page Enter(const net::HttpHead& request, const std::string& label);
  net::Page Explain(const net::HttpHead& request, const Credential& credential, Error error);
  Status Connect(const std::string& cookie, const Credential& credential);
  [[nodiscard]] net::HttpHead Forwarded(net::HttpHead request) const;
  bool Relay(const net::HttpHead& request, const Credential& credential);
  bool IsStillAllowed(const Credential& credential);

  net::HttpConnection& browser_;
  const Hosts& hosts_;
  SessionStore& sessions_;
  Connector& connector_;
  const Strings& private_headers_;
  std::optional<net::HttpConnection> notebook_;
  // The cookie that `notebook_` was opened for. A reverse proxy may send many users' requests on one connection.
  std::string cookie_;
  std::string secret_;
  Duration allowed_until_{};
  // The pending recheck of access, which runs in the background so as not to stall traffic.
  std::future<bool> allowance_;
};

}  // namespace berth::dashboard
