#include "runtime/journal.h"

#include "base/file.h"

namespace berth::runtime {

Journal ParseJournal(std::string_view text) {
  Journal journal;
  for (const std::string& line : Split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    Strings words = Words(line);
    words.resize(4);
    const std::int64_t first = ParseInt(words[1]).value_or(0);
    const std::int64_t second = ParseInt(words[2]).value_or(0);
    if (words[0] == "pid") journal.pid = static_cast<pid_t>(first);
    if (words[0] == "exit") journal.containers[first].exit_code = static_cast<int>(second);
    if (words[0] == "pause") journal.containers[first].pausing = true;
    if (words[0] == "restart") journal.containers[first] = {std::nullopt, journal.containers[first].restarts + 1};
    if (words[0] == "lost") journal.lost_bytes = first;
    if (words[0] == "peak") journal.peak_memory = first;
    if (words[0] == "end") journal.end = {static_cast<int>(first), Time(Duration(second)), words[3]};
  }
  return journal;
}

Status JournalWriter::Write(const std::string& line) const { return WriteAll(fd_, line + "\n"); }

}  // namespace berth::runtime
