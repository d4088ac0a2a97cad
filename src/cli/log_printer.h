// Prints the output of pods as it comes.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "client/client.h"
#include "node/jobs/pod_log.h"

namespace berth {

class LogPrinter {
 public:
  struct Style {
    bool streams_apart = false;  // Otherwise a job's standard error goes to standard output too, as in kubectl.
    bool name_pods = false;      // Before each line.
    std::string container;       // Empty for all.
    std::optional<std::int64_t> tail;
  };

  LogPrinter(std::string state_folder, Style style)
      : state_folder_(std::move(state_folder)), style_(std::move(style)) {}

  // Gets the log of each of the pod's runs from the server, once, and prints those from before an eviction.
  Status Open(const Value& pod);
  // Takes the latest sight of a pod whose log may be open, and prints all the rest of that if the pod has ended.
  Status Observe(const Value& pod);
  // Prints a bounded amount of what is new in the pods that run, and returns how long to wait before the next call.
  Result<Duration> Poll();
  // Prints all that is left.
  Status Finish();

 private:
  struct Log {
    LogReader reader;
    std::string prefix;
    std::optional<size_t> container;
    std::string partial_line;  // Held back when lines are named or counted.
    std::optional<std::deque<std::string>> last_lines;
  };

  Status OpenRun(const Value& pod, std::int64_t run);
  Status PrintTail(Log& log);
  // Returns the number of bytes that came.
  Result<size_t> Copy(Log& log, size_t most_blocks);
  Status Emit(Log& log, const LogRecord& record) const;
  Status Close(Log& log);

  std::string state_folder_;
  Style style_;
  std::map<std::string, Log> open_;  // By run id.
  std::set<std::string> seen_;
  Duration pause_{1};
};

}  // namespace berth
