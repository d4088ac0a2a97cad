// What a command declares and what it is given. CLI11 does the parsing, behind this header.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace berth::cli {

inline constexpr int kDone = 0;
inline constexpr int kRefused = 1;
inline constexpr int kWrongCall = 2;

struct CommandOption {
  const char* names;  // "-f,--filename". The last is what Arguments goes by, without its dashes.
  const char* value;  // What it takes, for the help: "FILE". Empty for a flag.
  const char* help;
  const char* choices = "";  // Separated by blanks; empty for any.
};

struct Arguments {
  std::map<std::string, Strings, std::less<>> options;
  Strings words;
  Strings command;        // What follows "--".
  bool connects = false;  // Whether its command talks to a server.

  [[nodiscard]] bool Has(std::string_view name) const { return options.contains(name); }
  [[nodiscard]] Strings All(std::string_view name) const { return Has(name) ? options.find(name)->second : Strings{}; }
  // The last, if it was given more than once.
  [[nodiscard]] std::string Get(std::string_view name, std::string_view otherwise = "") const {
    return Has(name) ? options.find(name)->second.back() : std::string(otherwise);
  }
};

struct Command {
  // With the last, a command is optional, and its exit status is not passed on.
  enum class Takes : std::uint8_t { kNothing, kWords, kCommand, kWordsAndCommand, kWordsAndOwnCommand };

  const char* name;
  const char* summary;
  const char* usage;  // What follows the name.
  const char* examples;
  std::vector<CommandOption> options;
  Takes takes;
  // Gives the exit status. An error is printed and exits with kRefused, or with kBerthFailed if it takes a command.
  Result<int> (*run)(const Arguments& arguments);
};

// "-o, --output json|yaml"
std::string SynopsisOf(const CommandOption& option);

// Parses the words after the command's name and runs it, or prints its help.
int RunCommand(const Command& command, const Strings& words);

// An error in how the command was called, as opposed to a refusal: it exits with kWrongCall.
tl::unexpected<Error> WrongCall(std::string_view message);

void Print(std::string_view text);
// A line on standard error, after "berth: ".
void Tell(std::string_view message);

}  // namespace berth::cli
