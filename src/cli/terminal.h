// The user's terminal, and a pseudo-terminal that joins it to a command on this machine.

#pragma once

#include <termios.h>

#include <string>

#include "base/file.h"

namespace berth::cli {

// Keeps the user's terminal in raw mode while it lives. Requires that standard input is a terminal.
class RawMode {
 public:
  RawMode();
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode();

 private:
  termios saved_{};
};

// What one read gives; empty at the end of the input.
std::string ReadSome(int fd);

class PseudoTerminal {
 public:
  static Result<PseudoTerminal> Open();

  // The end that the command gets.
  [[nodiscard]] int far_end() const { return far_end_.get(); }
  // Relays input, output and the window's size, until `done_fd` or `signals` is readable. Without a `done_fd`, it
  // returns after a short pause.
  void Relay(int done_fd, int signals);
  // Prints the output that is left.
  void Drain();

 private:
  void CopySize() const;
  [[nodiscard]] bool CopyOutput() const;

  Fd near_end_;
  Fd far_end_;
  Fd resizes_;
  std::string typed_;  // Input that the command has no room for yet. A blocking write would stall the output.
  bool has_input_ = true;
};

}  // namespace berth::cli
