// A plain HTTP port for metrics scrapers such as Prometheus.
#pragma once

#include <map>

#include "net/web_server.h"

namespace berth::net {

// Calls its second argument once, now or later: with 200 to let the request in, or else with the status to refuse it
// by.
using Gate = std::function<void(const WebRequest&, const std::function<void(int)>&)>;

// Starts the server; `routes` gives the response for each path. Returns null if `address` is empty.
Result<std::unique_ptr<WebServer>> ServeScrapers(EventLoop& loop, const std::string& address,
                                                 std::map<std::string, std::function<WebResponse()>> routes,
                                                 Gate gate = nullptr);

}  // namespace berth::net
