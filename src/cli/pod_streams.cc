#include "cli/pod_streams.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/process.h"
#include "cli/terminal.h"
#include "document/json.h"
#include "kube/resources.h"
#include "net/http_client.h"

namespace berth::cli {

namespace {

constexpr int kStatusChannel = 3;
constexpr int kResizeChannel = 4;
constexpr int kCloseChannel = 255;

Result<int> ExitStatusIn(const std::string& text) {
  const Value status = ParseJson(text).value_or(Value());
  if (status["status"].text() == "Success") return 0;
  for (const Value& cause : status["details"]["causes"].items()) {
    if (cause["reason"].text() == "ExitCode") return static_cast<int>(cause["message"].AsInt(1));
  }
  return Fail("{}", status["message"].is_null() ? text : status["message"].text());
}

}  // namespace

Result<PodStreams> PodStreams::Open(kube::Session& session, const ObjectKey& pod, const Options& options) {
  std::string path = fmt::format("{}?stdout=true&stdin={}&tty={}&stderr={}",
                                 kube::PathOf(pod, options.command.empty() ? "attach" : "exec"), options.has_input,
                                 options.is_terminal, !options.is_terminal);
  path += "&container=" + net::EscapeForUrl(options.container);
  for (const std::string& word : options.command) path += "&command=" + net::EscapeForUrl(word);
  return PodStreams(BERTH_TRY(kube::Channels::Open(session, path, 5)), options);
}

Result<bool> PodStreams::CopyOutput() {
  const auto piece = BERTH_TRY(channels_.Take());
  if (!piece) return false;
  if (piece->channel == STDOUT_FILENO || piece->channel == STDERR_FILENO) {
    has_printed_ |= !piece->data.empty();
    BERTH_TRY(WriteAll(piece->channel, piece->data));
  }
  if (piece->channel == kStatusChannel && !piece->data.empty()) status_ = BERTH_TRY(ExitStatusIn(piece->data));
  return true;
}

Status PodStreams::CopyInput() {
  const std::string bytes = ReadSome(STDIN_FILENO);
  has_input_ = !bytes.empty();
  return has_input_ ? channels_.Write(STDIN_FILENO, bytes)
                    : channels_.Write(kCloseChannel, std::string(1, STDIN_FILENO));
}

Status PodStreams::SendSize() {
  winsize size{};
  if (!is_terminal_ || ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0) return {};
  return channels_.Write(kResizeChannel, fmt::format(R"({{"Width":{},"Height":{}}})", size.ws_col, size.ws_row));
}

Result<std::optional<int>> PodStreams::Relay(int signals) {
  std::optional<RawMode> raw;
  if (is_terminal_) raw.emplace();
  const Fd resizes = WatchSignals({SIGWINCH});
  // A write fails once the command has ended. Its status is then still to be read.
  static_cast<void>(SendSize());
  for (bool has_typed = false; !status_;) {
    const bool has_more = BERTH_TRY(CopyOutput());
    // Input is read only when it can be sent, so that a command that waits for its output to be read is not blocked.
    std::array<pollfd, 4> watched{{{signals, POLLIN},
                                   {has_input_ && !has_typed ? STDIN_FILENO : -1, POLLIN},
                                   {channels_.fd(), static_cast<std::int16_t>(POLLIN | (has_typed ? POLLOUT : 0))},
                                   {resizes.get(), POLLIN}}};
    poll(watched.data(), watched.size(), has_more ? 0 : -1);
    if (watched[0].revents != 0) return std::nullopt;
    if (TakeSignal(resizes) != 0) static_cast<void>(SendSize());
    const bool has_room = (watched[2].revents & POLLOUT) != 0;
    if (has_room && !CopyInput()) has_input_ = false;
    has_typed = watched[1].revents != 0 || (has_typed && !has_room);
  }
  return status_;
}

}  // namespace berth::cli
