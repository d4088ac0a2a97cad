#include "dashboard/responses.h"

#include <array>

#include "document/encoding.h"
#include "document/json.h"

namespace berth::dashboard {

int StatusFor(const Error& error) {
  static constexpr auto kMarks = std::to_array<std::pair<std::string_view, int>>({
      {"does not accept the credentials", 401},
      {" is forbidden: ", 403},
      {" belongs to ", 403},
      {"only root ", 403},
      {"cannot reach ", 503},
      {"cannot ask ", 503},
      {"the server went away", 503},
      {"no server is running", 503},
      {"nothing was stored", 503},
      {" not found", 404},
      {"there is no ", 404},
      {" exists; ", 409},
      {"; use another name", 409},
      {" does not answer", 409},
  });
  for (const auto& [mark, status] : kMarks) {
    if (error.message.find(mark) != std::string::npos) return status;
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
