#include "controller/monitor/monitor_server.h"

#include <sys/epoll.h>

#include <csignal>

#include "base/log.h"
#include "base/process.h"
#include "controller/monitor/cluster_monitor.h"
#include "document/json.h"
#include "monitoring/use_metrics.h"
#include "monitoring/use_views.h"
#include "net/metrics_port.h"

namespace berth::controller {
namespace {

// The caller's identity does not come this far. A namespace's uid is taken as proof that the caller may view it, and
// that of berth's own as proof for all.
net::WebResponse Answer(ClusterMonitor& site, const std::string& berths_namespace, const net::WebRequest& call) {
  constexpr std::string_view kApi = "/api/v1/";
  const std::string path = call.path();
  if (path == "/healthz") return {200, "{}"};
  const std::string op = path.starts_with(kApi) ? path.substr(kApi.size()) : "";
  if (call.method != "GET" || !Contains({"use", "jobUse", "usage"}, op))
    return net::Refusal(404, "there is no such route");
  if (!site.is_informed()) return net::Refusal(503, "berth's monitor is still reading the cluster");
  Value request = Value::Of(net::QueryOf(call.target));
  request.At("op") = op;
  const std::string ns = request["namespace"].text();
  const std::string proof = request["proof"].text();
  const bool is_proven =
      !proof.empty() && (proof == site.UidOfNamespace(berths_namespace) || proof == site.UidOfNamespace(ns));
  if (!is_proven && op != "use") return net::Refusal(403, "it takes the uid of a namespace that you may view");
  if (!is_proven) request.At("jobs") = false;
  const auto answer = monitoring::AnswerOnUse(site.monitor(), request, ns, "", SystemClock().Now());
  return answer ? net::WebResponse{200, ToJson(*answer)} : net::Refusal(400, answer.error().message);
}

}  // namespace

Status RunMonitor(MonitorServerOptions options) {
  const Fd signals = WatchSignals({SIGINT, SIGTERM});
  std::signal(SIGPIPE, SIG_IGN);
  if (!options.monitor.folder.empty()) BERTH_TRY(MakeFolder(options.monitor.folder, 0700));
  const auto session = BERTH_TRY(kube::Session::Open(options.cluster));
  EventLoop& loop = session->loop();
  ClusterMonitor site(*session, options.ns, std::move(options.exporters_namespaces), options.monitor);
  const auto api = BERTH_TRY(net::WebServer::Listen(
      loop, options.listen,
      [&](const net::WebRequest& request, const net::WebServer::Respond& respond) {
        respond(Answer(site, options.ns, request));
      },
      true));
  const auto write_metrics = [&] {
    Exposition out;
    monitoring::WriteUseMetrics(site.monitor(), SystemClock().Now(), out);
    return net::WebResponse{200, out.Text(), kExpositionType};
  };
  const auto metrics = BERTH_TRY(net::ServeScrapers(loop, options.metrics, {{"/metrics", write_metrics}}));
  bool stopping = false;
  loop.Watch(signals.get(), EPOLLIN, [&](std::uint32_t /*events*/) { stopping |= TakeSignal(signals) != 0; });
  bool announced = false;
  while (!stopping) {
    const Duration until_round = site.monitor().last_round() + options.monitor.period - SystemClock().Now();
    loop.Turn(site.is_informed() ? std::clamp<Duration>(until_round, Duration(1), Seconds(1)) : Duration(250));
    site.Step();
    if (site.is_informed() && !std::exchange(announced, true))
      LogInfo(fmt::format("watching, and listening on port {}", api->port()));
  }
  loop.Unwatch(signals.get());
  site.monitor().Flush(SystemClock().Now());
  LogInfo("stopped");
  return {};
}

}  // namespace berth::controller
