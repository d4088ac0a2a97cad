#include "controller/monitor/scraper.h"

#include "base/file.h"
#include "base/log.h"
#include "document/json.h"
#include "monitoring/telemetry.h"

namespace berth::controller {
namespace {

std::int64_t PortNamed(const Value& pod, std::string_view name) {
  for (const Value& container : pod["spec"]["containers"].items()) {
    for (const Value& port : container["ports"].items()) {
      if (port["name"].text() == name) return port["containerPort"].AsInt();
    }
  }
  return monitoring::kReadingsPort;
}

}  // namespace

std::string OriginOfPod(const Value& pod, std::int64_t port) {
  const std::string& address = pod["status"]["podIP"].text();
  if (address.empty() || pod["status"]["phase"].text() != "Running") return "";
  return fmt::format("http://{}:{}", address.find(':') == std::string::npos ? address : "[" + address + "]", port);
}

void GetFromPod(net::HttpClient& http, const void* owner, std::string url, Strings headers, Duration timeout,
                std::function<void(monitoring::ServerAnswer)> then) {
  static const auto kDirect = std::make_shared<const net::Transport>(net::Transport{.direct = true});
  const auto body = std::make_shared<std::string>();
  http.Start({.url = std::move(url),
              .headers = std::move(headers),
              .timeout = timeout,
              .transport = kDirect,
              .on_data = [body](std::string_view data) { return body->append(data).size() <= 8 * kMebibyte; }},
             owner, [body, then = std::move(then)](const net::HttpResponse& response) {
               then({response.error.empty() && body->size() <= 8 * kMebibyte ? response.status : 0, std::move(*body)});
             });
}

void Scraper::Observe(const ObjectKey& key, const Value* pod) {
  if (key.ns != agents_namespace_ && !Contains(exporters_namespaces_, key.ns)) return;
  const auto old = targets_.extract(key);
  if (pod == nullptr) return;
  const std::string& name = LabelOf(*pod, "app.kubernetes.io/name");
  const bool is_agent =
      key.ns == agents_namespace_ && name == kBerth && LabelOf(*pod, "app.kubernetes.io/component") == "agent";
  const bool is_exporter = Contains(exporters_namespaces_, key.ns) &&
                           (name.ends_with("dcgm-exporter") || LabelOf(*pod, "app").ends_with("dcgm-exporter"));
  const std::string origin = OriginOfPod(*pod, PortNamed(*pod, is_agent ? "readings" : "metrics"));
  if ((is_agent || is_exporter) && !origin.empty())
    targets_[key] = {(*pod)["spec"]["nodeName"].text(), origin, is_agent, old && old.mapped().is_asked,
                     old && old.mapped().has_failed};
}

std::string Scraper::AgentOn(const std::string& node) const {
  for (const auto& [key, target] : targets_) {
    if (target.is_agent && target.node == node) return target.origin;
  }
  return "";
}

Strings Scraper::HeadersForAgents() const {
  const auto token = ReadFile(token_file_);
  return token ? Strings{fmt::format("Authorization: Bearer {}", Trim(*token))} : Strings{};
}

void Scraper::Scrape(const engine::Fleet& fleet, Duration period, monitoring::Readings& readings) {
  const Time now = SystemClock().Now();
  const Strings for_agents = HeadersForAgents();
  for (auto& [key, target] : targets_) {
    const engine::NodeState* state = fleet.Find(target.node);
    const auto last = readings.find(target.node);
    const bool has_agent = last != readings.end() && last->second.origin == NodeReading::Origin::kNvml &&
                           now - last->second.time < 2 * period;
    if (state == nullptr || (target.is_agent ? state->cards.empty() : has_agent) ||
        std::exchange(target.is_asked, true))
      continue;
    GetFromPod(http_, this, target.origin + (target.is_agent ? monitoring::kReadingsRoute : "/metrics"),
               target.is_agent ? for_agents : Strings{}, std::max<Duration>(period, Seconds(2)),
               [this, &readings, now, pod = key](const monitoring::ServerAnswer& answer) {
                 const auto same = targets_.find(pod);
                 if (same == targets_.end()) return;
                 Target& from = same->second;
                 from.is_asked = false;
                 if (!std::exchange(from.has_failed, answer.status != 200) && from.has_failed)
                   LogWarning(fmt::format("no readings of node {}: pod {} {}", from.node, pod.name,
                                          answer.status == 0 ? "does not answer" : "has none"));
                 if (from.has_failed) return;
                 readings[from.node] =
                     from.is_agent
                         ? NodeReading{now, NodeReading::Origin::kNvml,
                                       monitoring::ReadReadings(ParseJson(answer.body).value_or(Value()))}
                         : NodeReading{now, NodeReading::Origin::kDcgmExporter, monitoring::ReadDcgm(answer.body)};
               });
  }
}

void Scraper::ScrapeHostMemory(Duration period,
                               const std::function<void(const std::string& node, const Value& pods)>& take) {
  const Strings headers = HeadersForAgents();
  for (const auto& [key, target] : targets_) {
    if (!target.is_agent) continue;
    GetFromPod(http_, this, target.origin + monitoring::kMemoryRoute, headers, std::max<Duration>(period, Seconds(2)),
               [take, node = target.node](const monitoring::ServerAnswer& answer) {
                 if (answer.status == 200) take(node, ParseJson(answer.body).value_or(Value()));
               });
  }
}

}  // namespace berth::controller
