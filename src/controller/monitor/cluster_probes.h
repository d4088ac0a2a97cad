// Asks the notebooks of a cluster what they are doing, and their nodes' agents about their terminals. It never waits:
// each round takes the answers to the one before.
#pragma once

#include "controller/monitor/scraper.h"

namespace berth::controller {

class ClusterProbes {
 public:
  struct PodEndpoints {
    std::string uid;  // The pod's uid.
    std::string origin;
    std::string agent;  // Base URL of the node's agent, or "" if no agent can see the pod's processes.
    std::string token;  // Of the notebook's server.
    Strings headers_for_agent;
  };

  // The client must outlive it.
  ClusterProbes(net::HttpClient& http, Duration timeout) : http_(http), timeout_(timeout) {}
  ClusterProbes(const ClusterProbes&) = delete;
  ClusterProbes& operator=(const ClusterProbes&) = delete;
  ~ClusterProbes() { http_.Forget(this); }

  std::optional<Activity> Ask(const Value& notebook, const PodEndpoints& pod);
  // Ends a round of probes: the next round reads this one's responses.
  void Sweep();

 private:
  using Answers = std::map<std::string, std::shared_ptr<monitoring::ServerAnswer>>;  // By URL.

  monitoring::ServerAnswer Get(const std::string& url, Strings headers);
  void Complain(const Value& notebook, const PodEndpoints& pod, const std::string& cause);

  net::HttpClient& http_;
  Duration timeout_;
  Answers last_;
  Answers coming_;
  std::set<std::string> unseen_;  // Pods already warned about because their terminals cannot be checked.
};

}  // namespace berth::controller
