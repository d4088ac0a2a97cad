#include <algorithm>

#include "cli/commands.h"

namespace berth::cli {
namespace {

// The scripts ask berth for completions, so they never go out of date. If it gives none, they complete file names.
constexpr const char* kBash = R"(_berth() {
  mapfile -t COMPREPLY < <(berth completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _berth berth
)";
constexpr const char* kZsh = R"zsh(#compdef berth
_berth() {
  local -a found=(${(f)"$(berth completion words -- "${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _berth ]]; then _berth; else compdef _berth berth; fi
)zsh";
constexpr const char* kFish = R"fish(function __berth_words
  set -l current (commandline -ct)
  berth completion words -- (commandline -opc)[2..-1] "$current"
end
complete -c berth -n '__berth_words | string length -q' -f -a '(__berth_words)'
)fish";

Strings CandidatesFor(const Command& command, const Strings& typed) {
  Strings found;
  if (Contains({typed.begin(), typed.end() - 1}, "--")) return found;
  for (const CommandOption& option : command.options) {
    const Strings names = Split(option.names, ',');
    if (*option.value != '\0' && Contains(names, typed[typed.size() - 2])) return Words(option.choices);
    if (typed.back().starts_with('-')) found.push_back(names.back());
  }
  // In a usage such as "create|open NAME | report FILE", each alternative begins with its subcommands.
  bool begins_form = typed.size() == 2;
  for (const std::string& word : Words(command.usage)) {
    if (begins_form && !word.starts_with('[') && word == Lower(word))
      std::ranges::copy(Split(word, '|'), std::back_inserter(found));
    begins_form = typed.size() == 2 && word == "|";
  }
  return found;
}

// `typed` is what follows "berth", up to the word under the cursor.
std::string Complete(Strings typed) {
  // Bash passes the "=" of --policy=NAME as a separate word.
  if (!typed.empty() && typed.back() == "=") typed.emplace_back();
  std::erase(typed, "=");
  Strings found;
  for (const Command& command : AllCommands()) {
    if (typed.size() == 1) found.emplace_back(command.name);
    if (typed.size() > 1 && typed.front() == command.name) found = CandidatesFor(command, typed);
  }
  std::string lines;
  for (const std::string& word : found) lines += !word.empty() && word.starts_with(typed.back()) ? word + "\n" : "";
  return lines;
}

Result<int> RunCompletion(const Arguments& arguments) {
  const std::string shell = Join(arguments.words, " ");
  if (!Contains({"bash", "zsh", "fish", "words"}, shell)) return WrongCall("name a shell: bash, zsh or fish");
  Print(shell == "words" ? Complete(arguments.command) : shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish);
  return kDone;
}

}  // namespace

Command CompletionCommand() {
  return {"completion",
          "Print the script that completes commands and options in a shell",
          "bash|zsh|fish",
          "  source <(berth completion bash)\n",
          {},
          Command::Takes::kWordsAndOwnCommand,
          RunCompletion};
}

}  // namespace berth::cli
