#include "cli/command_wrapper.h"

#include "api/object.h"
#include "cli/sweep_flags.h"
#include "manifest/core/container.h"
#include "manifest/core/pod_additions.h"
#include "manifest/core/references.h"

namespace berth::cli {

namespace {

// The file's name as one word of a shell.
Result<std::string> FileWordOf(const Arguments& arguments, const std::string& folder) {
  const std::string pattern = OutputFileOf(arguments);
  const auto quoted = [](const std::string& text) { return text.empty() ? "" : ShellLine({text}); };
  std::string word = pattern.starts_with('/') || folder.empty() ? "" : quoted(folder + "/");
  size_t from = 0;
  for (size_t at = 0; (at = pattern.find('%', from)) != std::string::npos; from = at + 2) {
    word += quoted(pattern.substr(from, at - from));
    const std::string mark = pattern.substr(at, 2);
    if (mark == "%a" && !AsksForSweep(arguments) && !arguments.Has("nodes"))
      return WrongCall("%a in --output goes with --array or --nodes");
    if (!Contains({"%a", "%j", "%A", "%x", "%%"}, mark))
      return WrongCall(fmt::format(
          "--output cannot have {}; %j is the job's name, %a its index or rank, and %% a percent sign", mark));
    word += mark == "%a" ? R"("$JOB_COMPLETION_INDEX")" : mark == "%%" ? "%" : R"("$BERTH_JOB")";
  }
  return word + quoted(pattern.substr(from));
}

}  // namespace

std::string OutputFileOf(const Arguments& arguments) {
  return Contains({"json", "yaml", "name"}, arguments.Get("output")) ? "" : arguments.Get("output");
}

Status WrapCommand(const Arguments& arguments, const std::string& folder, Value& pod) {
  const std::string file = OutputFileOf(arguments);
  if (file == "wide" || file.starts_with("jsonpath") || file.starts_with("custom-columns") || file.ends_with('/'))
    return WrongCall(fmt::format("--output cannot be {}; give json, yaml, name, or a file", Quoted(file)));
  std::string script;
  if (!file.empty()) {
    script += fmt::format(R"sh(f={}; mkdir -p -- "$(dirname -- "$f")" && true >>"$f" || exit 125; )sh"
                          R"sh(printf 'berth: the output goes to %s\n' "$f" >&2; exec >>"$f" 2>&1; )sh",
                          BERTH_TRY(FileWordOf(arguments, folder)));
    manifest::AddVariableFromField(pod, "BERTH_JOB", "metadata.labels['job-name']");
  }
  if (arguments.Has("args-file")) {
    script += R"(eval "set -- \"\$@\" $BERTH_ARGUMENTS"; )";
    manifest::AddVariableFromAnnotation(pod, "BERTH_ARGUMENTS", kSweepArgumentsAnnotation);
  }
  if (script.empty()) return {};
  Value& container = pod.At("spec").At("containers").items().front();
  const Value command = container["command"];
  container.At("args") = command;
  container.At("command") =
      Value::List({"sh", "-c", manifest::EscapeReferences(script + R"(exec "$@")"), manifest::kWrapperName});
  return {};
}

}  // namespace berth::cli
