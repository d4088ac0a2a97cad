#include "cli/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/process.h"

namespace berth::cli {
namespace {

std::string ReadSome(int fd) {
  std::string bytes(16384, '\0');
  bytes.resize(std::max<ssize_t>(read(fd, bytes.data(), bytes.size()), 0));
  return bytes;
}

bool CopyToUser(int fd) {
  const std::string bytes = ReadSome(fd);
  return !bytes.empty() && WriteAll(STDOUT_FILENO, bytes);
}

}  // namespace

Terminal::Terminal() : signals_(WatchSignals({SIGWINCH, SIGTERM, SIGHUP, SIGINT})) {
  tcgetattr(STDIN_FILENO, &saved_);
  termios raw = saved_;
  cfmakeraw(&raw);
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

Terminal::~Terminal() { tcsetattr(STDIN_FILENO, TCSANOW, &saved_); }

Result<Fd> Terminal::OpenFarEnd() {
  near_end_ = BERTH_TRY(OpenFile("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK));
  if (unlockpt(near_end_.get()) != 0) return FailErrno("cannot make a terminal");
  CopySize();
  return OpenFile(ptsname(near_end_.get()), O_RDWR | O_NOCTTY);
}

void Terminal::CopySize() const {
  winsize size{};
  if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) ioctl(near_end_.get(), TIOCSWINSZ, &size);
}

int Terminal::Relay(int done_fd) {
  std::string typed;  // Keyboard input not yet written to the pty. A blocking write would stall the output.
  bool keyboard = true;
  bool screen = true;
  while (true) {
    std::array<pollfd, 4> watched{
        {{done_fd, POLLIN},
         {signals_.get(), POLLIN},
         {keyboard && typed.empty() ? STDIN_FILENO : -1, POLLIN},
         {screen ? near_end_.get() : -1, static_cast<std::int16_t>(POLLIN | (typed.empty() ? 0 : POLLOUT))}}};
    poll(watched.data(), watched.size(), -1);
    if (const int signal = TakeSignal(signals_); signal == SIGWINCH) {
      CopySize();
    } else if (signal != 0) {
      return signal;
    }
    if (watched[2].revents != 0) keyboard = !(typed = ReadSome(STDIN_FILENO)).empty();
    if (!typed.empty()) typed.erase(0, std::max<ssize_t>(write(near_end_.get(), typed.data(), typed.size()), 0));
    if (CopyToUser(near_end_.get())) continue;
    screen = (watched[3].revents & POLLHUP) == 0 && screen;
    if (watched[0].revents != 0) return 0;
  }
}

}  // namespace berth::cli
