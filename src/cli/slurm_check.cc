#include "cli/slurm_check.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/process.h"
#include "checks/slurm_script.h"

namespace berth::cli {
namespace {

// The file that the command runs: directly, through `env`, or through a shell, which may read it as its input.
std::string ScriptOf(std::span<const std::string> command) {
  if (command.empty()) return "";
  const std::string program = command.front().substr(command.front().rfind('/') + 1);
  const bool is_shell = Contains({"sh", "bash", "dash", "zsh", "ksh"}, program);
  if (!is_shell && program != "env")
    return command.front().find('/') != std::string::npos ? command.front() : FindProgram(command.front()).value_or("");
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    if (word.starts_with('-')) {
      if (is_shell ? word.ends_with('o') && !word.starts_with("--") : word == "-u") ++i;  // It has a value.
    } else if (is_shell) {
      return word;
    } else if (word.find('=') == std::string::npos) {
      return ScriptOf(command.subspan(i));
    }
  }
  return is_shell ? "/dev/stdin" : "";
}

std::string HeadOfScript(const Strings& command) {
  const std::string path = ScriptOf(command);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string head(65536, '\0');
  head.resize(std::max<ssize_t>(pread(file.get(), head.data(), head.size(), 0), 0));
  return head;
}

}  // namespace

Status CheckForSlurmOptions(const Arguments& arguments) {
  if (const std::string& first = arguments.command.front();
      first.starts_with("afterok:") || first.starts_with("afterany:"))
    return WrongCall("-d detaches; to wait for another job use --after JOB, or --after-any JOB");
  if (ParseInt(arguments.Get("namespace")))
    Tell("note: -n names the namespace; for CPUs use --cpu, and for nodes --nodes");
  return {};
}

Status CheckForSlurmScript(const Arguments& arguments) {
  const auto script = checks::ReadSlurmScript(HeadOfScript(arguments.command));
  if (!script) return {};
  const auto has = [&](const Strings& flags) {
    return std::ranges::any_of(flags, [&](const std::string& flag) { return arguments.Has(flag); });
  };
  const auto asks = [&](const char* flag) { return script->flags.contains(flag); };
  const bool has_gpus = has({"gpus", "gpu-memory", "gpu-fraction", "mig", "hardware-profile"});
  const bool has_none = !has_gpus && !has({"nodes", "cpu", "memory", "time"});
  if ((asks("gpus") && !has_gpus) || (asks("nodes") && !has({"nodes"})) || (asks("array") && !has({"array"})) ||
      (has_none && (asks("cpu") || asks("memory") || asks("time"))))
    return Fail("this is a script for Slurm; {}", script->Advise(arguments.command));
  Tell("note: the script's #SBATCH lines have no effect");
  return {};
}

}  // namespace berth::cli
