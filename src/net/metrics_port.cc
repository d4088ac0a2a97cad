#include "net/metrics_port.h"

namespace berth::net {

Result<std::unique_ptr<WebServer>> ServeScrapers(EventLoop& loop, const std::string& address,
                                                 std::map<std::string, std::function<WebResponse()>> routes,
                                                 Gate gate) {
  if (address.empty()) return nullptr;
  // Anyone in the cluster can send requests, so a response is cached for four times as long as it took to compute.
  using Kept = std::map<std::string, std::pair<WebResponse, Duration>>;
  return WebServer::Listen(
      loop, address,
      [routes = std::move(routes), gate = std::move(gate), kept = std::make_shared<Kept>()](
          const WebRequest& request, const WebServer::Respond& respond) {
        const auto route = routes.find(request.path());
        if (request.method != "GET" || route == routes.end())
          return respond({404, R"({"error":"there is no such route"})"});
        const auto serve = [kept, route = *route, respond](int status) {
          if (status != 200)
            return respond(Refusal(status, "it takes a bearer token of someone whom RBAC lets get " + route.first));
          auto& [answer, until] = (*kept)[route.first];
          if (const Duration began = Uptime(); began >= until) {
            answer = route.second();
            until = Uptime() + 4 * (Uptime() - began);
          }
          respond(answer);
        };
        if (gate) return gate(request, serve);
        serve(200);
      },
      true);
}

}  // namespace berth::net
