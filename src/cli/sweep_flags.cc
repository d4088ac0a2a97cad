#include "cli/sweep_flags.h"

#include "cli/options.h"
#include "document/encoding.h"
#include "manifest/core/pod.h"
#include "workloads/sweep.h"

namespace berth::cli {

namespace {

using workloads::IndexSet;

// Splits at blanks, with a shell's quotes, backslashes and comments. Nothing is expanded.
Result<Strings> SplitArguments(std::string_view line) {
  Strings words;
  char quote = 0;
  bool is_in_word = false;
  for (size_t i = 0; i < line.size() && (is_in_word || line[i] != '#'); ++i) {
    const char c = line[i];
    if (quote == 0 && (c == ' ' || c == '\t')) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (c == '\\' && quote == 0 && i + 1 == line.size())
      return Fail("it ends in a backslash; put each index on one line");
    const bool escapes =
        c == '\\' && (quote == 0 || (quote == '"' && line.substr(i + 1, 1).find_first_of("\"\\$`") == 0));
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += line[escapes ? ++i : i];
    }
  }
  if (quote != 0) return Fail("its quote {} is not closed", quote);
  return words;
}

// One line for each index, quoted for a shell.
Result<Strings> ReadArgumentLines(const std::string& path) {
  const Source file = BERTH_TRY(ReadSource(path));
  std::string text = ToUtf8(file.text);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  Strings lines;
  size_t bytes = 0;
  int number = 0;
  for (const std::string& line : Split(text, '\n')) {
    ++number;
    if (line.find('\0') != std::string::npos || MendUtf8(line) != line)
      return Fail("{}:{}: this is not text in UTF-8; save the file as that", path, number);
    const auto words = SplitArguments(line);
    if (!words) return Fail("{}:{}: {}", path, number, words.error().message);
    if (!words->empty()) bytes += lines.emplace_back(ShellLine(*words)).size() + 1;
    if (bytes > workloads::kMaxSweepBytes)
      return Fail("{} has over {} KiB of arguments; split it, or use --array and let the job read its own line", path,
                  workloads::kMaxSweepBytes / 1024);
  }
  if (lines.empty()) return Fail("{} has no line of arguments", path);
  return lines;
}

// Reads "0-39", "1,3,8" and "0-30:10".
std::optional<IndexSet> ParseIndexes(const std::string& text) {
  IndexSet all;
  for (const std::string& part : Split(text, ',')) {
    const Strings halves = Split(part, ':');
    const auto range = IndexSet::Parse(halves.front());
    const std::int64_t step = halves.size() == 1 ? 1 : ParseInt(halves.back()).value_or(0);
    if (!range || range->size() == 0 || halves.size() > 2 || step < 1 || step > IndexSet::kLargest) return std::nullopt;
    if (step == 1) all.Add(*range);
    for (int at = 0; step > 1 && at < range->size(); at += static_cast<int>(step)) all.Add(range->At(at).value_or(0));
    if (all.size() > manifest::kMaxReplicas) break;
  }
  return all;
}

}  // namespace

Status AddSweep(const Arguments& arguments, Value& job) {
  constexpr std::int64_t kUsuallyAtOnce = 100;
  const Strings lines =
      arguments.Has("args-file") ? BERTH_TRY(ReadArgumentLines(arguments.Get("args-file"))) : Strings{};
  const Strings parts = Split(arguments.Get("array"), '%');
  const auto indexes =
      ParseIndexes(parts.front().empty() && !lines.empty() ? fmt::format("0-{}", lines.size() - 1) : parts.front());
  const std::int64_t at_once = parts.size() == 1 ? kUsuallyAtOnce : ParseInt(parts.back()).value_or(0);
  if (!indexes || parts.size() > 2 || at_once < 1)
    return WrongCall(
        fmt::format("--array cannot be {}; write it as 0-39, 1,3,8 or 0-30:10, with indexes up to {}, and add %4 for "
                    "four at a time",
                    Quoted(arguments.Get("array")), IndexSet::kLargest));
  if (indexes->size() > manifest::kMaxReplicas)
    return Fail("a sweep can have {} indexes at most; split it", manifest::kMaxReplicas);
  const std::string listed = Join(lines, "\n");
  if (indexes->Format().size() + listed.size() > workloads::kMaxSweepBytes)
    return Fail("the sweep's indexes and arguments are over the limit of {} KiB; split it",
                workloads::kMaxSweepBytes / 1024);
  if (!lines.empty() && indexes->At(indexes->size() - 1) >= std::ssize(lines))
    return Fail("{} has {} of arguments, so its indexes are 0-{}", arguments.Get("args-file"),
                Count(std::ssize(lines), "line"), lines.size() - 1);
  if (!lines.empty()) Annotate(job, kArgumentsAnnotation, listed);
  workloads::SetIndexes(job, *indexes, at_once);
  return {};
}

}  // namespace berth::cli
