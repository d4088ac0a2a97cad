// Prints pod logs through the API server. A broken stream resumes where it stopped, using the timestamps of its lines.
// Kubernetes merges standard output and standard error.
#pragma once

#include <map>

#include "cli/log_printer.h"
#include "kube/api.h"

namespace berth::cli {

class ClusterLogs final : public LogPrinter {
 public:
  // The session must outlive this object.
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
    std::string last_time;  // The timestamp of the last line printed.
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
  std::map<std::string, Stream> streams_;  // Log streams by container id.
  std::vector<Stream*> in_order_;
  Status status_;
  size_t bytes_ = 0;
  kube::Api api_;
};

}  // namespace berth::cli
