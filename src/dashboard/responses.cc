#include "dashboard/responses.h"

#include "document/encoding.h"
#include "document/json.h"

namespace berth::dashboard {

int StatusFor(const Error& error) {
  switch (error.code) {
    case ErrorCode::kUnauthenticated:
      return 401;
    case ErrorCode::kForbidden:
      return 403;
    case ErrorCode::kNotFound:
      return 404;
    case ErrorCode::kConflict:
      return 409;
    case ErrorCode::kUnavailable:
      return 503;
    case ErrorCode::kInvalid:
    case ErrorCode::kWrongCall:
      break;
  }
  return 400;
}

net::Page JsonPage(const Value& body, int status) { return {status, "application/json", MendUtf8(ToJson(body))}; }

net::Page ErrorPage(int status, std::string_view message) {
  net::Page page = JsonPage(Value::Map({{"error", message}}), status);
  if (status == 401) page.headers.emplace_back("WWW-Authenticate", "Bearer");
  return page;
}

}  // namespace berth::dashboard
