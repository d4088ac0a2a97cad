// Shows on standard error how far a long piece of work has come. Work that is done within a second shows nothing.
#pragma once

#include <string>

#include "base/clock.h"

namespace berth::cli {

class ProgressMeter {
 public:
  ProgressMeter(std::string title, std::int64_t total) : title_(std::move(title)), total_(total) {}
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter();

  // On a terminal, updates one line in place. Otherwise prints a line every few seconds.
  void Show(std::int64_t done);

 private:
  std::string title_;
  std::int64_t total_;
  Time next_ = SystemClock().Now() + Seconds(1);
  bool on_screen_ = false;
};

}  // namespace berth::cli
