// A pseudo-terminal for `exec -t`, joined to the user's own.
#pragma once

#include <termios.h>

#include "base/file.h"

namespace berth::cli {

// The user's terminal is raw for as long as this lives.
class Terminal {
 public:
  // Requires that standard input is a terminal.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  // The end that the command gets.
  Result<Fd> OpenFarEnd();
  // Passes keys, output and the window's size on, until `done_fd` is readable or a signal asks to end.
  // Returns that signal, or 0.
  int Relay(int done_fd);

 private:
  void CopySize() const;

  termios saved_{};
  Fd near_end_;
  Fd signals_;
};

}  // namespace berth::cli
