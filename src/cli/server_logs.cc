#include "cli/server_logs.h"

#include <unistd.h>

#include "api/object.h"
#include "cli/command.h"
#include "manifest/core/pod.h"

namespace berth::cli {

Status ServerLogs::Open(const Value& pod) {
  for (std::int64_t run = 0; run < CountRuns(pod); ++run) {
    if (!seen_.contains(RunIdOf(pod, run))) BERTH_TRY(OpenRun(pod, run));
    auto over = RunIdOf(pod, run) != RunIdOf(pod) ? open_.extract(RunIdOf(pod, run)) : decltype(open_)::node_type();
    if (over) BERTH_TRY(Close(over.mapped()));
  }
  return {};
}

Status ServerLogs::OpenRun(const Value& pod, std::int64_t run) {
  const ObjectKey key = KeyOf(pod);
  client::Client client = BERTH_TRY(client::Client::Connect(address_));
  Log log{runtime::LogReader(BERTH_TRY(client.CallForFile(LogRequest{key.ns, key.name, run})))};
  log.prefix = style_.PrefixOf(pod);
  if (style_.misses_nothing) log.reader.Pin();
  if (RunIdOf(pod, run) == RunIdOf(pod)) log.lost_at_end = pod["status"]["lostOutputBytes"].AsInt();
  if (!style_.container.empty()) {
    Findings ignored;
    log.container =
        BERTH_TRY(manifest::FindContainer(manifest::ReadPod(Field(pod, ignored)).containers, style_.container));
  }
  if (style_.tail) BERTH_TRY(PrintTail(log));
  seen_.insert(RunIdOf(pod, run));
  open_.emplace(RunIdOf(pod, run), std::move(log));
  return {};
}

Status ServerLogs::PrintTail(Log& log) {
  log.last_lines.emplace();
  BERTH_TRY(Copy(log, log.reader.CountUnreadBlocks()));
  const auto lines = std::exchange(log.last_lines, std::nullopt).value_or(std::deque<std::string>{});
  // An unfinished last line counts towards --tail too.
  const bool one_too_many = !log.partial_line.empty() && std::ssize(lines) == style_.tail;
  if (one_too_many && lines.empty()) log.partial_line.clear();
  for (size_t i = one_too_many ? 1 : 0; i < lines.size(); ++i) BERTH_TRY(WriteAll(style_.fd, lines[i]));
  return {};
}

Status ServerLogs::Observe(const Value& pod) {
  if (!HasFinished(pod)) return {};
  auto ended = open_.extract(RunIdOf(pod));
  if (ended) ended.mapped().lost_at_end = pod["status"]["lostOutputBytes"].AsInt();
  return ended ? Close(ended.mapped()) : Status();
}

Result<Duration> ServerLogs::Poll() {
  constexpr size_t kBlocksAtOnce = 16;
  constexpr Duration kLongestPause(100);
  size_t bytes = 0;
  for (auto& [uid, log] : open_) bytes += BERTH_TRY(Copy(log, kBlocksAtOnce));
  if (open_.empty()) return Seconds(60);
  return pause_ = bytes > 0 ? Duration(0) : std::min(2 * pause_ + Duration(1), kLongestPause);
}

Status ServerLogs::Finish() {
  for (auto& [uid, log] : std::exchange(open_, {})) BERTH_TRY(Close(log));
  return {};
}

Status ServerLogs::Close(Log& log) {
  BERTH_TRY(Copy(log, log.reader.CountUnreadBlocks()));
  if (!log.partial_line.empty())
    BERTH_TRY(WriteAll(style_.fd, log.prefix + log.partial_line + (log.prefix.empty() ? "" : "\n")));
  if (log.lost_at_end > 0) MarkGap(log, runtime::DescribeLoss(std::to_string(log.lost_at_end)));
  return {};
}

void ServerLogs::MarkGap(const Log& log, const std::string& what) {
  has_gaps_ = true;
  Tell(log.prefix + what);
}

Result<size_t> ServerLogs::Copy(Log& log, size_t most_blocks) {
  Status status;
  size_t bytes = 0;
  const auto take = [&](const runtime::LogRecord& record) {
    bytes += record.data.size();
    if (record.stream == runtime::kLossStream) {
      MarkGap(log, runtime::DescribeLoss(record.data));
    } else if (status && log.container.value_or(record.container) == static_cast<size_t>(record.container)) {
      status = Emit(log, record);
    }
  };
  for (size_t blocks = 0; status && blocks < most_blocks && log.reader.ReadSome(take); ++blocks) {
    if (!log.reader.TakeGap()) continue;
    MarkGap(
        log,
        fmt::format("earlier output is gone, since a log keeps its last {} MiB, and less on a disk that is nearly full",
                    runtime::kKeptLogBytes / kMebibyte));
  }
  BERTH_TRY(status);
  return bytes;
}

Status ServerLogs::Emit(Log& log, const runtime::LogRecord& record) const {
  const int fd = style_.streams_apart ? record.stream : style_.fd;
  if (log.prefix.empty() && !log.last_lines)
    return WriteAll(fd, std::exchange(log.partial_line, {}).append(record.data));
  std::string lines;
  for (const char c : record.data) {
    log.partial_line += c;
    if (c != '\n' && c != '\r' && log.partial_line.size() < kMebibyte) continue;
    std::string line = log.prefix + std::exchange(log.partial_line, {});
    if (!log.last_lines) {
      lines += line;
      continue;
    }
    log.last_lines->push_back(std::move(line));
    if (std::ssize(*log.last_lines) > style_.tail) log.last_lines->pop_front();
  }
  return WriteAll(fd, lines);
}

}  // namespace berth::cli
