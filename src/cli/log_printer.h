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
  // A caller can set it on a pod, as a better name than its own.
  static constexpr const char* kTitleAnnotation = "berth.dev/title";

  struct Style {
    bool streams_apart = false;  // Otherwise a job's standard error goes to standard output too, as in kubectl.
    bool name_pods = false;      // Before each line.
    std::string container;       // Empty for all.
    std::optional<std::int64_t> tail;
    int fd = STDOUT_FILENO;
    std::string prefix;  // Unless pods are named.

    // "[pod] ", "[rank 0] " or `prefix`.
    [[nodiscard]] std::string PrefixOf(const Value& pod) const;
  };

  static std::unique_ptr<LogPrinter> For(const client::Address& address, Style style);
  virtual ~LogPrinter() = default;

  // Begins on the pod's output, unless it has already.
  virtual Status Open(const Value& pod) = 0;
  // Takes the latest sight of a pod whose log may be open, and prints all the rest of that if the pod has ended.
  virtual Status Observe(const Value& pod) = 0;
  // Prints a bounded amount of what is new in the pods that run, and returns how long to wait before the next call.
  virtual Result<Duration> Poll() = 0;
  // Prints all that is left.
  virtual Status Finish() = 0;
};

}  // namespace berth::cli
