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

  // Also prints the runs from before an eviction.
  Status Open(const Value& pod) override;
  Status Observe(const Value& pod) override;
  Result<Duration> Poll() override;
  Status Finish() override;

 private:
  struct Log {
    runtime::LogReader reader;
    std::string prefix;
    std::optional<size_t> container;
    std::string partial_line;  // Held back when lines are named or counted.
    std::optional<std::deque<std::string>> last_lines;
  };

  Status OpenRun(const Value& pod, std::int64_t run);
  Status PrintTail(Log& log);
  // Returns the number of bytes that came.
  Result<size_t> Copy(Log& log, size_t most_blocks);
  Status Emit(Log& log, const runtime::LogRecord& record) const;
  Status Close(Log& log);

  client::Address address_;
  Style style_;
  std::map<std::string, Log> open_;  // By run id.
  std::set<std::string> seen_;
  Duration pause_{1};
};

}  // namespace berth::cli
