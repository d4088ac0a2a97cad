// A port of plain HTTP, for whoever scrapes it.
#pragma once

#include <map>

#include "net/web_server.h"

namespace berth::net {

// Takes the answer for each path. Null for an empty address.
Result<std::unique_ptr<WebServer>> ServeScrapers(EventLoop& loop, const std::string& address,
                                                 std::map<std::string, std::function<WebResponse()>> routes);

}  // namespace berth::net
