// A plain HTTP port for metrics scrapers such as Prometheus.
#pragma once

#include <map>

#include "net/web_server.h"

namespace berth::net {

// Starts the server; `routes` gives the response for each path. Returns null if `address` is empty.
Result<std::unique_ptr<WebServer>> ServeScrapers(EventLoop& loop, const std::string& address,
                                                 std::map<std::string, std::function<WebResponse()>> routes);

}  // namespace berth::net
