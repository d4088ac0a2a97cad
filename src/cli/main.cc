#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/cuda_check.h"
#include "cli/habits.h"
#include "cli/options.h"
#include "cli/step_helper.h"
#include "devices/nvidia/fabric_probe.h"
#include "manifest/node_groups/shapes.h"
#include "report/table.h"
#include "runtime/spawner.h"

namespace berth::cli {
namespace {

std::string Overview(const std::vector<Command>& commands) {
  std::vector<Strings> rows;
  rows.reserve(commands.size());
  for (const Command& command : commands) rows.push_back({command.name, command.summary});
  return "berth gives each GPU job the right GPUs.\n\nUsage:\n  berth COMMAND [OPTIONS]\n\nCommands:\n" +
         report::FormatTable(rows, "  ") +
         "\nExamples:\n"
         "  berth serve &\n"
         "  berth run --gpus 2 -- python train.py\n"
         "  berth top\n"
         "\n`berth COMMAND --help` shows a command's options and examples.\n";
}

// As with kubectl, `berth -n team get jobs` is `berth get -n team jobs`.
void MoveCommandFirst(Strings& words) {
  size_t at = 0;
  for (; at < words.size(); at += words[at].find('=') == std::string::npos ? 2 : 1) {
    if (!Contains({"-n", "--namespace", "--state", "--context", "--kubeconfig"},
                  words[at].substr(0, words[at].find('='))))
      break;
  }
  const auto command = words.begin() + static_cast<std::ptrdiff_t>(std::min(at, words.size()));
  if (command != words.end()) std::rotate(words.begin(), command, command + 1);
}

int Main(Strings words) {
  const std::vector<Command> commands = AllCommands();
  MoveCommandFirst(words);
  if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
  if (words.empty() || Contains({"help", "--help", "-h"}, words[0])) {
    Print(Overview(commands));
    return words.empty() ? kWrongCall : kDone;
  }
  if (words[0] == "step-helper") return StepHelperMain({words.begin() + 1, words.end()});
  if (words[0] == kCudaCheck) return CudaCheckMain();
  if (words[0] == devices::kFabricProbe && words.size() == 2) return devices::FabricProbeMain(words[1]);
  if (words[0] == "--version") words[0] = "version";
  if (const char* path = std::getenv("BERTH_SHAPES"); path != nullptr && *path != '\0') {
    if (const Status read = ReadSource(path).and_then(manifest::OverrideShapes); !read) {
      Tell("BERTH_SHAPES: " + read.error().message);
      return kRefused;
    }
  }
  Strings names;
  for (const Command& command : commands) {
    if (command.name == words[0]) return RunCommand(command, Strings(words.begin() + 1, words.end()));
    names.emplace_back(command.name);
  }
  const std::string advice = AdviseOnCommand(words[0]);
  Tell(fmt::format("there is no command {}{}", Quoted(words[0]),
                   advice.empty() ? DidYouMean(words[0], names, "; `berth --help` lists them") : advice));
  return kWrongCall;
}

// Opens /dev/null on closed standard streams. Otherwise the next file would get that descriptor, and the output.
void OpenStandardStreams() {
  for (int stream = 0; stream < 3; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace
}  // namespace berth::cli

int main(int argc, char** argv) {
  if (argc == 0) return berth::cli::kWrongCall;
  if (std::string_view(argv[0]) == berth::runtime::kHelperName) return berth::runtime::HelperMain();
  berth::cli::OpenStandardStreams();
  try {
    return berth::cli::Main(berth::Strings(argv + 1, argv + argc));
  } catch (const std::bad_alloc&) {
    berth::cli::Tell("there is not enough memory; give it less at a time, or more memory");
    return berth::cli::kRefused;
  }
}
