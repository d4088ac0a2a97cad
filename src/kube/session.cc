#include "kube/session.h"

#include <unistd.h>

#include "base/process.h"
#include "document/json.h"

namespace berth::kube {
namespace {

constexpr Seconds kLeastLife(1);  // So that a burst of requests does not run the exec plugin for each one.

}  // namespace

Result<std::shared_ptr<Session>> Session::Open(KubeConfig config) {
  auto session = std::make_shared<Session>();
  session->config_ = std::move(config);
  session->http_ = BERTH_TRY(net::HttpClient::Make(session->loop_));
  return session;
}

void Session::DistrustCredentials() { fresh_until_ = std::min(fresh_until_, refreshed_at_ + kLeastLife); }

Status Session::RunPlugin(net::Transport& transport) {
  const ExecPlugin& plugin = *config_.plugin;
  const bool interactive = plugin.may_ask && isatty(STDIN_FILENO) != 0;
  Value info = Value::Map({{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}});
  info.At("spec").At("interactive") = interactive;
  if (!plugin.cluster.is_null()) info.At("spec").At("cluster") = plugin.cluster;
  Strings environment = plugin.environment;
  environment.push_back("KUBERNETES_EXEC_INFO=" + ToJson(info));
  const auto output = Capture({plugin.command, environment, Seconds(interactive ? 600 : 30), interactive});
  if (!output) {
    return Fail("the kubeconfig's exec plugin failed: {}{}", output.error().message,
                plugin.install_hint.empty() ? "" : "\n" + plugin.install_hint);
  }
  const Value status = ParseJson(*output).value_or(Value())["status"];
  token_ = status["token"].text();
  if (const std::string& certificate = status["clientCertificateData"].text(); !certificate.empty()) {
    transport.certificate = certificate;
    transport.key = status["clientKeyData"].text();
  } else if (token_.empty()) {
    return Fail("the kubeconfig's exec plugin {} printed no ExecCredential with a token or a certificate",
                plugin.command.front());
  }
  const auto expiry = ParseTime(status["expirationTimestamp"].text());
  const Duration life = expiry ? *expiry - SystemClock().Now() : std::chrono::days(365);
  fresh_until_ = Uptime() + std::max<Duration>(life - std::min<Duration>(life / 5, Seconds(30)), kLeastLife);
  return {};
}

Status Session::Refresh() {
  net::Transport transport = config_.transport;
  if (!config_.certificate_file.empty()) transport.certificate = BERTH_TRY(ReadFile(config_.certificate_file));
  if (!config_.key_file.empty()) transport.key = BERTH_TRY(ReadFile(config_.key_file));
  token_ = config_.token_file.empty() ? config_.token : Trim(BERTH_TRY(ReadFile(config_.token_file)));
  fresh_until_ = Uptime() + Seconds(60);
  if (config_.plugin && token_.empty()) BERTH_TRY(RunPlugin(transport));
  if (token_.find_first_of("\r\n") != std::string::npos) return Fail("the token has a line break in it");
  transport_ = std::make_shared<const net::Transport>(std::move(transport));
  return {};
}

Status Session::Sign(net::HttpRequest& request) {
  if (Uptime() >= fresh_until_) {
    refreshed_ = Refresh();
    refreshed_at_ = Uptime();
    if (!refreshed_) fresh_until_ = refreshed_at_ + 5 * kLeastLife;
  }
  BERTH_TRY(refreshed_);
  request.url.insert(0, config_.server);
  request.transport = transport_;
  request.headers.insert(request.headers.end(), config_.headers.begin(), config_.headers.end());
  if (!token_.empty()) request.headers.push_back("Authorization: Bearer " + token_);
  return {};
}

}  // namespace berth::kube
