// Asks the notebooks of a cluster what they are doing, and their nodes' agents about their terminals. It never waits:
// each round takes the answers to the one before.
#pragma once

#include "controller/monitor/scraper.h"

namespace berth::controller {

class ClusterProbes {
 public:
  struct Whereabouts {
    std::string uid;  // Of the pod.
    std::string origin;
    std::string agent;  // Its origin, or "" if there is none that sees into the pod.
  };

  // The client must outlive it.
  ClusterProbes(net::HttpClient& http, Duration timeout) : http_(http), timeout_(timeout) {}
  ClusterProbes(const ClusterProbes&) = delete;
  ClusterProbes& operator=(const ClusterProbes&) = delete;
  ~ClusterProbes() { http_.Forget(this); }

  std::optional<Activity> Ask(const Value& notebook, const Whereabouts& pod);
  // Ends the round.
  void Sweep();

 private:
  using Answers = std::map<std::string, std::shared_ptr<monitoring::ServerAnswer>>;  // By URL.

  monitoring::ServerAnswer Get(const std::string& url, Strings headers);
  void Complain(const Value& notebook, const Whereabouts& pod, const std::string& cause);

  net::HttpClient& http_;
  Duration timeout_;
  Answers last_;
  Answers coming_;
  std::set<std::string> unseen_;  // The pods whose terminals have been complained of.
};

}  // namespace berth::controller
