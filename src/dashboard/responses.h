// The API's answers as pages, and an error as HTTP has it.
#pragma once

#include "document/value.h"
#include "net/http_connection.h"

namespace berth::dashboard {

// A server and a cluster refuse in words, so this goes by those.
int StatusFor(const Error& error);

net::Page JsonPage(const Value& body, int status = 200);
net::Page ErrorPage(int status, std::string_view message);

}  // namespace berth::dashboard
