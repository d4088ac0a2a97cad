// A pseudo-terminal for `exec -t`, joined to the user's own.
#pragma once

#include <termios.h>

#include "base/file.h"

namespace berth::cli {

// The user's terminal is in raw mode for this object's lifetime.
class Terminal {
 public:
  // Requires that standard input is a terminal.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // Opens the pty's slave end, which the command gets.
  Result<Fd> OpenFarEnd();
  // Relays input, output and the window size until `done_fd` is readable or a terminating signal arrives.
  // Returns that signal, or 0.
  int Relay(int done_fd);

 private:
  void CopySize() const;

  termios saved_{};
  Fd near_end_;
  Fd signals_;
};

}  // namespace berth::cli
