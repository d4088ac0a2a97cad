#include "cli/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/process.h"

namespace berth::cli {

RawMode::RawMode() {
  tcgetattr(STDIN_FILENO, &saved_);
  termios raw = saved_;
  cfmakeraw(&raw);
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

RawMode::~RawMode() { tcsetattr(STDIN_FILENO, TCSANOW, &saved_); }

std::string ReadSome(int fd) {
  std::string bytes(16384, '\0');
  bytes.resize(std::max<ssize_t>(read(fd, bytes.data(), bytes.size()), 0));
  return bytes;
}

Result<PseudoTerminal> PseudoTerminal::Open() {
  PseudoTerminal terminal;
  terminal.resizes_ = WatchSignals({SIGWINCH});
  terminal.near_end_ = BERTH_TRY(OpenFile("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK));
  if (unlockpt(terminal.near_end_.get()) != 0) return FailErrno("cannot make a terminal");
  terminal.CopySize();
  terminal.far_end_ = BERTH_TRY(OpenFile(ptsname(terminal.near_end_.get()), O_RDWR | O_NOCTTY));
  return terminal;
}

void PseudoTerminal::CopySize() const {
  winsize size{};
  if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) ioctl(near_end_.get(), TIOCSWINSZ, &size);
}

bool PseudoTerminal::CopyOutput() const {
  const std::string bytes = ReadSome(near_end_.get());
  return !bytes.empty() && WriteAll(STDOUT_FILENO, bytes);
}

void PseudoTerminal::Relay(int done_fd, int signals) {
  while (true) {
    std::array<pollfd, 5> watched{
        {{done_fd, POLLIN},
         {signals, POLLIN},
         {has_input_ && typed_.empty() ? STDIN_FILENO : -1, POLLIN},
         {near_end_.get(), static_cast<std::int16_t>(POLLIN | (typed_.empty() ? 0 : POLLOUT))},
         {resizes_.get(), POLLIN}}};
    const int ready = poll(watched.data(), watched.size(), done_fd < 0 ? 100 : -1);
    if (TakeSignal(resizes_) != 0) CopySize();
    if (watched[2].revents != 0) has_input_ = !(typed_ = ReadSome(STDIN_FILENO)).empty();
    if (!typed_.empty()) typed_.erase(0, std::max<ssize_t>(write(near_end_.get(), typed_.data(), typed_.size()), 0));
    static_cast<void>(CopyOutput());
    if (ready == 0 || watched[0].revents != 0 || watched[1].revents != 0) return;
  }
}

void PseudoTerminal::Drain() {
  while (CopyOutput()) {
  }
}

}  // namespace berth::cli
