#include "nettest/nccl_log.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>
#include <utility>

#include "document/terminal_text.h"

namespace berth::nettest {
namespace {

std::optional<double> ParseFigure(const std::string& word) {
  const auto number = ParseNumber(word);
  return number >= 0.0 ? number : std::nullopt;
}

bool IsWord(const std::string& word) { return std::isalpha(static_cast<unsigned char>(word.front())) != 0; }

class Reader {
 public:
  void Take(std::string_view line) {
    constexpr size_t kLongest = 4096;
    line = line.substr(0, kLongest);
    run_.used_sockets |= line.find("Using network Socket") != std::string_view::npos;
    for (const char* sign : {"Test NCCL failure", "Test CUDA failure", "Test failure"})
      run_.crashed |= line.find(sign) != std::string_view::npos;
    const size_t mark = line.find("# ");
    if (mark == std::string_view::npos) {
      TakeRow(Words(line));
    } else {
      TakeComment(Words(line.substr(mark + 1)));
    }
  }

  std::vector<NcclRun> Finish() {
    Begin();
    return std::move(runs_);
  }

 private:
  // Returns the run whose header is being read. Starts a new run if the current one has rows or has crashed.
  NcclRun& Begin() {
    if (std::exchange(has_rows_, false) || run_.crashed) {
      runs_.push_back(std::exchange(run_, {}));
      hosts_.clear();
      open_row_.reset();
    }
    return run_;
  }

  void TakeComment(const Strings& words) {
    const auto is = [&](size_t at, std::string_view word) { return at < words.size() && words[at] == word; };
    if (is(0, "Collective") && is(2, "starting:") && words.size() > 3)
      Begin().collective = words[3].substr(0, words[3].rfind("_perf"));
    if (is(0, "nThread")) Begin();
    if (is(0, "Rank")) TakeRank(words);
    if (is(0, "Out") && is(2, "bounds") && words.back() == "FAILED") run_.has_wrong_values = true;
    if (!is(0, "size") || !is(1, "count")) return;
    Begin();
    has_root_ = Contains(words, "root");
    columns_.assign(std::ranges::find_if(words, [](const std::string& word) { return word.ends_with("time"); }),
                    words.end());
  }

  // Parses a line such as "Rank 0 Group 0 Pid 25 on HOST device 0 [0x8d] NVIDIA H200"
  void TakeRank(const Strings& words) {
    const auto on = std::ranges::find(words, "on");
    const auto bus = std::find_if(on, words.end(), [](const std::string& word) { return word.ends_with(']'); });
    if (bus == words.end()) return;
    ++Begin().ranks;
    if (hosts_.insert(on[1]).second) run_.hosts.push_back(on[1]);
    run_.product = Join({bus + 1, words.end()}, " ");
  }

  // nccl-tests prints a row's size before it measures, so NCCL's own lines may come between that and the figures.
  void TakeRow(const Strings& words) {
    if (!Contains(columns_, "busbw")) return;
    const auto own = static_cast<size_t>(std::ranges::find(words, "NCCL") - words.begin());
    size_t at = 0;
    while (at + 2 < own && !(ParseInt(words[at]) && ParseInt(words[at + 1]) && IsWord(words[at + 2]))) ++at;
    if (at + 2 < own) {
      has_rows_ = true;
      open_row_ = ParseInt(words[at]);
      run_.largest_begun = std::max(run_.largest_begun, open_row_.value_or(0));
      const bool reduces = at + 3 < own && IsWord(words[at + 3]);  // Old versions leave the redop column blank.
      at += 3 + (reduces ? 1 : 0) + (has_root_ ? 1 : 0);
    } else {
      at = 0;
      while (at < own && !ParseFigure(words[at])) ++at;
    }
    if (at < own) TakeFigures({words.begin() + static_cast<std::ptrdiff_t>(at), words.end()});
  }

  void TakeFigures(const Strings& cells) {
    const auto bus = static_cast<size_t>(std::ranges::find(columns_, "busbw") - columns_.begin());
    // The last cell of a line may be cut short.
    if (!open_row_ || bus + 1 >= cells.size()) return;
    const auto first = [&](const char* name) {
      const auto column = static_cast<size_t>(std::ranges::find(columns_, name) - columns_.begin());
      return column <= bus ? ParseFigure(cells[column]) : std::nullopt;
    };
    const auto bandwidth = first("busbw");
    if (!bandwidth || !ParseFigure(cells.front())) return;
    const std::int64_t bytes = *open_row_;
    open_row_.reset();
    for (size_t i = 0; i < std::min(columns_.size(), cells.size()); ++i)
      run_.has_wrong_values |= columns_[i] == "#wrong" && ParseFigure(cells[i]).value_or(0) > 0;
    if (bytes < run_.largest_bytes) return;
    run_.largest_bytes = bytes;
    run_.bandwidth = *bandwidth;
    // Only all_reduce has a bus bandwidth above its algorithm bandwidth.
    if (run_.collective.empty() && *bandwidth > 1.1 * first("algbw").value_or(*bandwidth) + 0.01)
      run_.collective = "all_reduce";
  }

  std::vector<NcclRun> runs_;
  NcclRun run_;
  std::set<std::string> hosts_;
  Strings columns_;                       // The table's column names, from the first "time" column on.
  std::optional<std::int64_t> open_row_;  // The message size of a row whose results have not been read yet.
  bool has_root_ = false;
  bool has_rows_ = false;
};

}  // namespace

Result<std::vector<NcclRun>> ParseNcclLog(std::string_view pasted) {
  Reader reader;
  const std::string clean = CleanTerminalText(pasted);
  for (std::string_view text = clean; !text.empty();) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    reader.Take(text.substr(0, end));
    text.remove_prefix(end);
  }
  std::vector<NcclRun> runs = reader.Finish();
  if (runs.empty()) return Fail("it has no table of nccl-tests; that begins with a line of \"# size count type\"");
  if (std::ranges::all_of(runs,
                          [](const NcclRun& run) { return run.is_cut() && run.largest_bytes == 0 && !run.crashed; }))
    return Fail("no row of its table has figures; the test hung, or the log is cut off");
  return runs;
}

}  // namespace berth::nettest
