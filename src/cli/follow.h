// Follows a workload until it ends: prints why it is pending, and its output. For `run` and `logs -f`.
#pragma once

#include <map>
#include <string>

#include "cli/log_printer.h"
#include "client/watch.h"

namespace berth::cli {

class Follower {
 public:
  // A sweep's pods come and go all the time, so its events have only those that changed, and few waits are told.
  Follower(const client::Address& address, const ObjectKey& key, const std::string& uid, LogPrinter::Style style,
           bool is_sweep = false)
      : watch_(address, key, uid, is_sweep ? client::Watch::Pods::kChanged : client::Watch::Pods::kInclude),
        printer_(LogPrinter::For(address, std::move(style))),
        is_sweep_(is_sweep) {}

  // Prints output until the next event, and returns that; or nothing if `interrupt_fd` becomes readable first.
  Result<std::optional<client::WatchEvent>> Next(int interrupt_fd = -1);
  // Prints the output of the event's pods, and any new reason for waiting. Returns true if nothing more will come.
  Result<bool> Show(const client::WatchEvent& event);
  // Prints any new eviction. Show() does this first; a caller can do it earlier, to put its own message in between.
  void TellOfEvictions(const Value& object);
  client::Watch& watch() { return watch_; }
  [[nodiscard]] bool has_gaps() const { return printer_->has_gaps(); }

 private:
  client::Watch watch_;
  std::unique_ptr<LogPrinter> printer_;
  bool is_sweep_;
  std::string last_wait_;
  std::string last_warning_;
  std::optional<std::int64_t> evictions_;
  std::vector<Value> unopened_;          // Pods of a sweep whose log is to be tried again.
  std::map<std::string, int> failures_;  // Failed attempts to open a pod's log, by pod uid.
};

}  // namespace berth::cli
