// The output of a server's pods, read straight from their files.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "cli/log_printer.h"
#include "client/client.h"
#include "runtime/pod_log.h"

namespace berth::cli {

class ServerLogs final : public LogPrinter {
 public:
  ServerLogs(client::Address address, Style style) : address_(std::move(address)), style_(std::move(style)) {}

  // Also prints the pod's output from before any eviction.
  Status Open(const Value& pod) override;
  Status Observe(const Value& pod) override;
  Result<Duration> Poll() override;
  Status Finish() override;
  [[nodiscard]] bool has_gaps() const override { return has_gaps_; }

 private:
  struct Log {
    runtime::LogReader reader;
    std::string prefix;
    std::optional<size_t> container;
    std::string partial_line;  // An unfinished line, buffered when lines are prefixed or counted.
    std::optional<std::deque<std::string>> last_lines;
    std::int64_t lost_at_end = 0;  // Bytes that were lost after the last record.
  };

  Status OpenRun(const Value& pod, std::int64_t run);
  Status PrintTail(Log& log);
  // Prints up to `most_blocks` blocks of the log, and returns the number of bytes read.
  Result<size_t> Copy(Log& log, size_t most_blocks);
  Status Emit(Log& log, const runtime::LogRecord& record) const;
  Status Close(Log& log);
  void MarkGap(const Log& log, const std::string& what);

  client::Address address_;
  Style style_;
  std::map<std::string, Log> open_;  // Open logs by run id.
  std::set<std::string> seen_;
  Duration pause_{1};
  bool has_gaps_ = false;
};

}  // namespace berth::cli
