// The output of a cluster's pods, through the API server. A stream that breaks is taken up again where it was, by the
// timestamps of its lines. Kubernetes keeps standard output and standard error as one.
#pragma once

#include <map>

#include "cli/log_printer.h"
#include "kube/api.h"

namespace berth::cli {

class ClusterLogs final : public LogPrinter {
 public:
  // The session must outlive it.
  ClusterLogs(kube::Session& session, Style style) : style_(std::move(style)), api_(session, 1) {}

  Status Open(const Value& pod) override;
  Status Observe(const Value& /*pod*/) override { return {}; }
  Result<Duration> Poll() override;
  Status Finish() override;

 private:
  struct Stream {
    std::string path;
    std::string prefix;
    std::string partial_line;
    std::string last_time;  // Of the latest line printed.
    bool skipping = false;
    bool container_ended = false;
    bool reading = false;
    bool complete = false;
    int misses = 0;
    Duration not_before{};
  };

  void Read(Stream& stream, bool follow);
  bool Take(Stream& stream, std::string_view data);
  void Print(Stream& stream, std::string_view line);
  void Drain(Stream& stream);

  Style style_;
  std::map<std::string, Stream> streams_;  // By container id.
  std::vector<Stream*> in_order_;
  Status status_;
  size_t bytes_ = 0;
  kube::Api api_;
};

}  // namespace berth::cli
