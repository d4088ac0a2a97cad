#include "controller/monitor/cluster_probes.h"

#include "base/log.h"
#include "document/json.h"
#include "monitoring/telemetry.h"

namespace berth::controller {

monitoring::ServerAnswer ClusterProbes::Get(const std::string& url, Strings headers) {
  if (std::shared_ptr<monitoring::ServerAnswer>& next = coming_[url]; !next) {
    next = std::make_shared<monitoring::ServerAnswer>();
    GetFromPod(http_, this, url, std::move(headers), timeout_,
               [next](monitoring::ServerAnswer answer) { *next = std::move(answer); });
  }
  return last_.contains(url) ? *last_.at(url) : monitoring::ServerAnswer{};
}

void ClusterProbes::Complain(const Value& notebook, const PodEndpoints& pod, const std::string& cause) {
  if (unseen_.insert(pod.uid).second)
    LogWarning(
        fmt::format("{} in {} cannot be taken for idle: {}", KeyOf(notebook).Title(), KeyOf(notebook).ns, cause));
}

std::optional<Activity> ClusterProbes::Ask(const Value& notebook, const PodEndpoints& pod) {
  std::vector<monitoring::ServerAnswer> answers;
  for (const std::string& path : monitoring::ActivityPathsOf(notebook, pod.agent.empty()))
    answers.push_back(Get(pod.origin + path, {"Authorization: token " + pod.token}));
  auto activity = monitoring::ReadActivity(answers);
  if (pod.agent.empty()) {
    if (!activity || !monitoring::MayHideTerminals(answers)) return activity;
    Complain(notebook, pod,
             "only berth's agent can see VS Code's terminals, outside a sandbox; set agent.enabled to true");
    return std::nullopt;
  }
  const std::string url = pod.agent + monitoring::kTerminalsRoute;
  const monitoring::ServerAnswer answer = Get(url, pod.headers_for_agent);
  const Value terminals = answer.status == 200 ? ParseJson(answer.body).value_or(Value()) : Value();
  if (last_.contains(url) && !terminals.is_map()) Complain(notebook, pod, url + " does not answer");
  if (!activity || !terminals.is_map()) return std::nullopt;
  activity->Add(monitoring::TerminalsOfPod(terminals, pod.uid));
  return activity;
}

void ClusterProbes::Sweep() {
  last_ = std::exchange(coming_, {});
  if (last_.empty()) unseen_.clear();
}

}  // namespace berth::controller
