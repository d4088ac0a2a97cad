// Builds the REST API's HTTP responses, for results and for errors.
#pragma once

#include "document/value.h"
#include "net/http_connection.h"

namespace berth::dashboard {

// The HTTP status for the error's code.
int StatusFor(const Error& error);

net::Page JsonPage(const Value& body, int status = 200);
net::Page ErrorPage(int status, std::string_view message);

}  // namespace berth::dashboard
