// An HTTP client with pooled connections, on an event loop.
//
// libcurl is loaded at first use. With the thirty libraries that it brings, linking it would slow every start of the
// program.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/event_loop.h"
#include "base/result.h"
#include "base/text.h"

namespace berth::net {

// Certificates and keys are PEM text.
struct Transport {
  std::string authority;  // Empty for the system's.
  std::string certificate;
  std::string key;
  bool insecure = false;
  std::string proxy;    // Empty for what the environment says.
  std::string address;  // HOST:PORT to connect to, where that is not the URL's.
  bool direct = false;  // No proxy at all.
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  Strings headers;
  std::string body;
  Duration timeout{};  // Zero for none.
  std::shared_ptr<const Transport> transport;
  // If set, it is given the body of a 200 piece by piece, and returns false to end the request.
  std::function<bool(std::string_view)> on_data;
  bool http2 = false;
};

struct HttpResponse {
  int status = 0;
  std::string body;
  std::string error;  // Why it did not come, or not whole.
  Duration retry_after{};
  Strings warnings;
  std::map<std::string, std::string> headers;  // Only OCI's and gRPC's, by their names in lower case.
};

class HttpClient {
 public:
  using Done = std::function<void(HttpResponse)>;

  // The loop must outlive it.
  static Result<std::unique_ptr<HttpClient>> Make(EventLoop& loop);
  virtual ~HttpClient() = default;

  // Calls back only from the loop.
  virtual void Start(HttpRequest request, const void* owner, Done done) = 0;
  // Ends the requests of this owner, without calling back.
  virtual void Forget(const void* owner) = 0;
  virtual EventLoop& loop() = 0;
};

std::string EscapeForUrl(std::string_view text);
std::string UnescapeUrl(std::string_view text);
// What follows the "?" of a path.
std::map<std::string, std::string, std::less<>> QueryOf(const std::string& target);

}  // namespace berth::net
