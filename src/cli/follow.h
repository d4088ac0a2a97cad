// Stays with a workload until it ends: says why it waits, and prints its output. For `run` and `logs -f`.
#pragma once

#include <map>
#include <string>

#include "cli/log_printer.h"
#include "client/watch.h"

namespace berth::cli {

class Follower {
 public:
  Follower(const client::Address& address, const ObjectKey& key, const std::string& uid, LogPrinter::Style style)
      : watch_(address, key, uid, client::Watch::Pods::kInclude),
        printer_(LogPrinter::For(address, std::move(style))) {}

  // Prints output until there is a new event. Nothing if `interrupt_fd` becomes readable first.
  Result<std::optional<client::WatchEvent>> Next(int interrupt_fd = -1);
  // Prints the output of the sighted pods, and a wait if it is new. Says whether nothing more will come.
  Result<bool> Show(const client::WatchEvent& event);
  // The first thing that Show() does, for a caller that has its own to say before the rest.
  void TellOfEvictions(const Value& object);

 private:
  client::Watch watch_;
  std::unique_ptr<LogPrinter> printer_;
  std::string last_wait_;
  std::string last_warning_;
  std::optional<std::int64_t> evictions_;
  std::map<std::string, int> failures_;  // To open a log, by uid.
};

}  // namespace berth::cli
