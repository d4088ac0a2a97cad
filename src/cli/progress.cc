#include "cli/progress.h"

#include <unistd.h>

#include "base/file.h"
#include "base/printable.h"
#include "cli/command.h"

namespace berth::cli {

constexpr std::string_view kClearLine = "\r\033[K";

ProgressMeter::~ProgressMeter() {
  if (on_screen_) static_cast<void>(WriteAll(STDERR_FILENO, kClearLine));
}

void ProgressMeter::Show(std::int64_t done) {
  const Time now = SystemClock().Now();
  if (now < next_) return;
  const std::string line = fmt::format("{}: {} of {} ({}%)", title_, done, Count(total_, "job"), 100 * done / total_);
  on_screen_ = isatty(STDERR_FILENO) != 0;
  if (on_screen_) {
    WriteAll(STDERR_FILENO, std::string(kClearLine) + PrintableLine(line));
  } else {
    Tell(line);
  }
  next_ = now + (on_screen_ ? Duration(100) : Seconds(5));
}

}  // namespace berth::cli
