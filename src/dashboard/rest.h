// The routes of docs/openapi.yaml, for a visitor who has signed in. Any thread may call.
#pragma once

#include "dashboard/connector.h"
#include "dashboard/hosts.h"

namespace berth::dashboard {

struct Visit {
  Visitor visitor;
  std::string session;  // Its secret, or "" for one who has none.
};

class Rest {
 public:
  // All must outlive it.
  Rest(const Hosts& hosts, SessionStore& sessions, Connector& connector)
      : hosts_(hosts), sessions_(sessions), connector_(connector) {}

  // `path` is in parts, from after /api/v1/.
  net::Page Answer(const Visit& visit, const net::HttpHead& request, const Strings& path, const Value& body);

  // It is good once. Whether the visitor may reach the notebook is asked when it is followed.
  std::string IssueLink(const Visit& visit, const Value& notebook, const net::HttpHead* request);

 private:
  struct Call;
  struct Route;

  static const std::vector<Route>& Routes();
  Result<std::shared_ptr<const Value>> Top(Call& call);
  Result<Value> Open(Call& call);

  const Hosts& hosts_;
  SessionStore& sessions_;
  Connector& connector_;
  std::mutex tops_mutex_;
  std::map<std::string, std::pair<std::shared_ptr<const Value>, Duration>> tops_;  // Each with the end of its life.
};

}  // namespace berth::dashboard
