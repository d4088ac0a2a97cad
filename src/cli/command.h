// The definition of a CLI command and its parsed arguments. This header hides CLI11, which does the parsing.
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
  const char* names;  // "-f,--filename". The last name, without dashes, is the option's key in Arguments.
  const char* value;  // The value's placeholder in the help: "FILE". Empty for a flag.
  const char* help;
  const char* choices = "";  // The allowed values, separated by spaces; empty allows any. "x=" is a prefix.
};

struct Arguments {
  std::map<std::string, Strings, std::less<>> options;
  Strings words;
  Strings command;        // What follows "--".
  Strings switched_off;   // The flags given as --flag=false.
  bool connects = false;  // Whether the command connects to a server.

  [[nodiscard]] bool Has(std::string_view name) const { return options.contains(name); }
  [[nodiscard]] Strings All(std::string_view name) const { return Has(name) ? options.find(name)->second : Strings{}; }
  // The values of an option that may be repeated, and may list several with commas.
  [[nodiscard]] Strings List(std::string_view name) const {
    return Has(name) ? Split(Join(All(name), ","), ',') : Strings{};
  }
  // The option's value; the last one if the option was repeated.
  [[nodiscard]] std::string Get(std::string_view name, std::string_view otherwise = "") const {
    return Has(name) ? options.find(name)->second.back() : std::string(otherwise);
  }
};

struct Command {
  // With kWordsAndOwnCommand, the command after "--" is optional, and berth does not exit with its status.
  enum class Takes : std::uint8_t { kNothing, kWords, kCommand, kWordsAndCommand, kWordsAndOwnCommand };

  const char* name;
  const char* summary;
  const char* usage;  // The usage line, after the command's name.
  const char* examples;
  std::vector<CommandOption> options;
  Takes takes;
  // Returns the exit status. An error is printed, and berth exits with kRefused (kBerthFailed in `run` and `exec`).
  Result<int> (*run)(const Arguments& arguments);
};

// The option as the help shows it: "-o, --output json|yaml".
std::string SynopsisOf(const CommandOption& option);

// Parses the words after the command's name and runs it, or prints its help.
int RunCommand(const Command& command, const Strings& words);

// A usage error, as opposed to a refused request: berth exits with kWrongCall.
tl::unexpected<Error> WrongCall(std::string_view message);

// These three make the text safe for a terminal.
void Print(std::string_view text);
// Prints a line on standard error.
void TellPlainly(std::string_view line);
// Prints a line on standard error, prefixed with "berth: ".
void Tell(std::string_view message);

}  // namespace berth::cli
