// Prints the output of pods as it comes.
#pragma once

#include <unistd.h>

#include <memory>
#include <optional>

#include "base/clock.h"
#include "client/client.h"

namespace berth::cli {

class LogPrinter {
 public:
  // A caller can set this annotation on a pod, to be printed in place of the pod's name.
  static constexpr const char* kTitleAnnotation = "berth.dev/title";

  struct Style {
    bool streams_apart = false;   // If false, a job's standard error goes to standard output, as in kubectl.
    bool name_pods = false;       // Prefix each line with its pod's name.
    std::string container;        // The container to print; empty for all.
    bool misses_nothing = false;  // On one server, the job waits for this reader before its log is pruned.
    std::optional<std::int64_t> tail;
    int fd = STDOUT_FILENO;
    std::string prefix;  // The prefix of each line, unless `name_pods` is set.

    // The prefix of the pod's lines: "[pod] ", "[rank 0] ", "[index 0] " or `prefix`.
    [[nodiscard]] std::string PrefixOf(const Value& pod) const;
  };

  static std::unique_ptr<LogPrinter> For(const client::Address& address, Style style);
  virtual ~LogPrinter() = default;

  // Opens the pod's log, unless it is already open.
  virtual Status Open(const Value& pod) = 0;
  // Takes a pod's latest state. If the pod has ended and its log is open, prints the rest of the log.
  virtual Status Observe(const Value& pod) = 0;
  // Prints a bounded amount of new output from running pods, and returns how long to wait before the next call.
  virtual Result<Duration> Poll() = 0;
  // Prints all that the pods have written so far.
  virtual Status Finish() = 0;
  // Whether some of the output could not be printed, since it was pruned or found no room.
  [[nodiscard]] virtual bool has_gaps() const { return false; }
};

}  // namespace berth::cli
