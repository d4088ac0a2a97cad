// Follows a workload until it ends: prints why it is pending, and its output. For `run` and `logs -f`.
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

  // Prints output until the next event, and returns that; or nothing if `interrupt_fd` becomes readable first.
  Result<std::optional<client::WatchEvent>> Next(int interrupt_fd = -1);
  // Prints the output of the event's pods, and any new reason for waiting. Returns true if nothing more will come.
  Result<bool> Show(const client::WatchEvent& event);
  // Prints any new eviction. Show() does this first; a caller can do it earlier, to put its own message in between.
  void TellOfEvictions(const Value& object);
  void CarryInput(int input) { watch_.CarryInput(input); }
  [[nodiscard]] bool has_gaps() const { return printer_->has_gaps(); }

 private:
  client::Watch watch_;
  std::unique_ptr<LogPrinter> printer_;
  std::string last_wait_;
  std::string last_warning_;
  std::optional<std::int64_t> evictions_;
  std::map<std::string, int> failures_;  // Failed attempts to open a pod's log, by pod uid.
};

}  // namespace berth::cli
