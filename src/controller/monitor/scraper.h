// Reads the cards of a cluster from berth's agents, and where there is none from NVIDIA's dcgm-exporter. Readings lead
// to evictions, so only pods in namespaces that an administrator has named are believed.
#pragma once

#include "monitoring/backend.h"
#include "net/http_client.h"

namespace berth::controller {

class Scraper {
 public:
  // The client must outlive it.
  Scraper(net::HttpClient& http, std::string agents_namespace, Strings exporters_namespaces, std::string token_file)
      : http_(http),
        agents_namespace_(std::move(agents_namespace)),
        exporters_namespaces_(std::move(exporters_namespaces)),
        token_file_(std::move(token_file)) {}
  Scraper(const Scraper&) = delete;
  Scraper& operator=(const Scraper&) = delete;
  ~Scraper() { http_.Forget(this); }

  // Takes any pod, or null once it is gone.
  void Observe(const ObjectKey& key, const Value* pod);
  // `readings` must outlive the scraper, and is updated as each response arrives.
  void Scrape(const engine::Fleet& fleet, Duration period, monitoring::Readings& readings);
  // Calls `take` with each answer to monitoring::kMemoryRoute, and the node that gave it.
  void ScrapeHostMemory(Duration period, const std::function<void(const std::string& node, const Value& pods)>& take);
  // The kubelet renews the token, so each call reads its file.
  [[nodiscard]] Strings HeadersForAgents() const;
  // The base URL of the node's agent, or "".
  [[nodiscard]] std::string AgentOn(const std::string& node) const;

 private:
  struct Target {
    std::string node;
    std::string origin;
    bool is_agent = false;
    bool is_asked = false;
    bool has_failed = false;
  };

  net::HttpClient& http_;
  std::string agents_namespace_;
  Strings exporters_namespaces_;
  std::string token_file_;
  std::map<ObjectKey, Target> targets_;
};

// "http://10.0.0.7:8888"; "" for a pod without an address.
std::string OriginOfPod(const Value& pod, std::int64_t port);
// Sends a GET to a pod, bypassing any proxy, with a limit on the response's size.
void GetFromPod(net::HttpClient& http, const void* owner, std::string url, Strings headers, Duration timeout,
                std::function<void(monitoring::ServerAnswer)> then);

}  // namespace berth::controller
