// The host names of the dashboard and of notebooks. Each notebook has its own, since browsers keep cookies apart by
// name and not by port. Nobody else can guess it, and so lure its owner to another port of it.
#pragma once

#include <string>

#include "base/result.h"
#include "net/http_connection.h"

namespace berth::dashboard {

class Hosts {
 public:
  // `url` is the dashboard's. An empty `notebook_domain` means the dashboard's own name.
  // With the same `key`, a notebook keeps its name, so that a tab with unsaved work outlives a restart.
  static Result<Hosts> Make(const std::string& url, const std::string& notebook_domain, std::string key);

  // Any port will do, since a tunnel changes it.
  [[nodiscard]] bool IsDashboard(const net::HttpHead& request) const;
  // The label of the notebook that the request is for, or "".
  [[nodiscard]] std::string NotebookLabelOf(const net::HttpHead& request) const;
  // False if a browser says that a page of another origin has made it.
  [[nodiscard]] bool IsFromOwnOrigin(const net::HttpHead& request) const;

  [[nodiscard]] std::string LabelFor(const std::string& uid) const;
  // Without a final slash. With a request, at the port by which that came.
  [[nodiscard]] std::string DashboardUrl(const net::HttpHead* request = nullptr) const;
  [[nodiscard]] std::string NotebookUrl(const std::string& uid, const net::HttpHead* request = nullptr) const;
  [[nodiscard]] bool is_secure() const { return scheme_ == "https"; }

 private:
  [[nodiscard]] std::string Url(const std::string& name, const net::HttpHead* request) const;

  std::string scheme_;
  std::string name_;
  std::string port_;  // With its colon, or "".
  std::string notebook_domain_;
  std::string key_;
};

}  // namespace berth::dashboard
