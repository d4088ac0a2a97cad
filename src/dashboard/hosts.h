// The host names of the dashboard and of notebooks. Each notebook has its own, since browsers isolate cookies by host
// and not by port. The name is unguessable, so nobody can lure the owner to another port on that host.
#pragma once

#include <string>

#include "base/result.h"
#include "net/http_connection.h"

namespace berth::dashboard {

class Hosts {
 public:
  // `url` is the dashboard's. An empty `notebook_domain` means the dashboard's own name.
  // With the same `key`, a notebook keeps its host name, so that a tab with unsaved work survives a restart.
  static Result<Hosts> Make(const std::string& url, const std::string& notebook_domain, std::string key);

  // Whether the request is for the dashboard's host. The port is ignored, since a tunnel changes it.
  [[nodiscard]] bool IsDashboard(const net::HttpHead& request) const;
  // The DNS label that identifies the notebook in the request's host name, or "".
  [[nodiscard]] std::string NotebookLabelOf(const net::HttpHead& request) const;
  // False if the browser's headers say that the request comes from a page of another origin.
  [[nodiscard]] bool IsFromOwnOrigin(const net::HttpHead& request) const;

  [[nodiscard]] std::string LabelFor(const std::string& uid) const;
  // These URLs have no trailing slash. Given a request, they use the port in its Host header.
  [[nodiscard]] std::string DashboardUrl(const net::HttpHead* request = nullptr) const;
  [[nodiscard]] std::string NotebookUrl(const std::string& uid, const net::HttpHead* request = nullptr) const;
  [[nodiscard]] bool is_secure() const { return scheme_ == "https"; }

 private:
  [[nodiscard]] std::string Url(const std::string& name, const net::HttpHead* request) const;

  std::string scheme_;
  std::string name_;
  std::string port_;  // ":PORT", or "".
  std::string notebook_domain_;
  std::string key_;
};

}  // namespace berth::dashboard
