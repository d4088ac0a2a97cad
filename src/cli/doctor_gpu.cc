#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/event_loop.h"
#include "base/process.h"
#include "cli/cuda_check.h"
#include "cli/doctor.h"
#include "devices/nvidia/machine.h"
#include "document/json.h"
#include "model/gpu_labels.h"

namespace berth::cli {
namespace {

using enum Observation::Verdict;

// A temporary `berth serve`. It runs without --values, so it changes no GPU's settings.
class ScratchServer {
 public:
  ScratchServer() = default;
  ScratchServer(const ScratchServer&) = delete;
  ScratchServer& operator=(const ScratchServer&) = delete;
  ~ScratchServer() {
    if (pid_ > 0) {
      static_cast<void>(Run({"delete", "jobs", "--all", "--force"}));
      kill(pid_, SIGTERM);
      waitpid(pid_, nullptr, 0);
    }
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  Status Start() {
    std::error_code error;
    program_ = std::filesystem::read_symlink("/proc/self/exe", error);
    std::string folder = EnvironmentOr("TMPDIR", "/tmp") + "/berth-doctor-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) return FailErrno("cannot make {}", folder);
    folder_ = folder;
    const Fd log = BERTH_TRY(OpenFile(folder_ + "/log", O_WRONLY | O_CREAT));
    Strings command{program_, "serve", "--listen=off", "--linger=false", "--state=" + folder_ + "/state"};
    pid_ = fork();
    if (pid_ < 0) return FailErrno("cannot start a process");
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGTERM);
      dup2(log.get(), STDERR_FILENO);
      execv(program_.c_str(), PointersTo(command).data());
      _exit(127);
    }
    for (const Duration until = Uptime() + Seconds(120); Uptime() < until; usleep(50'000)) {
      const std::string said = ReadFile(folder_ + "/log").value_or("");
      if (said.find(" serving ") != std::string::npos) return {};
      if (waitpid(pid_, nullptr, WNOHANG) == 0) continue;
      pid_ = 0;
      return Fail("it does not start: {}", Split(Trim(said), '\n').back());
    }
    return Fail("it has not started within 2 minutes");
  }

  // Runs a berth command against this server. `words` are the arguments after "berth".
  [[nodiscard]] Result<std::string> Run(Strings words) const {
    words.insert(words.begin(), program_);
    return Capture({.command = words,
                    .environment = {"BERTH_STATE=" + folder_ + "/state"},
                    .timeout = Seconds(120),
                    .quotes_output = true});
  }

  [[nodiscard]] Result<Value> Ask(Strings words) const {
    words.emplace_back("--output=json");
    return ParseJson(BERTH_TRY(Run(std::move(words))));
  }

  [[nodiscard]] const std::string& program() const { return program_; }

 private:
  std::string program_;
  std::string folder_;
  pid_t pid_ = 0;
};

Result<std::vector<Strings>> AskSmi(const std::string& fields) {
  const std::string text =
      BERTH_TRY(Capture({.command = {"nvidia-smi", "--query-gpu=" + fields, "--format=csv,noheader,nounits"},
                         .timeout = Seconds(120),
                         .quotes_output = true}));
  std::vector<Strings> rows;
  for (const std::string& line : Split(Trim(text), '\n')) {
    Strings cells = Split(line, ',');
    for (std::string& cell : cells) cell = std::string(Trim(cell));
    if (cells.size() == Split(fields, ',').size()) rows.push_back(std::move(cells));
  }
  return rows;
}

Observation OfSystem() {
  utsname system{};
  uname(&system);
  std::string name = "Linux";
  for (const std::string& line : Split(ReadFile("/etc/os-release").value_or(""), '\n')) {
    if (line.starts_with("PRETTY_NAME=")) name = line.substr(line.find('=') + 1);
  }
  std::erase(name, '"');
  return {"system", kOk,
          fmt::format("berth {} on {}, {}, {}", BERTH_VERSION, name, system.machine,
                      geteuid() == 0 ? "as root" : "not as root")};
}

Observation CompareWithSmi(const Value& cards) {
  const auto rows = AskSmi("uuid,name,memory.total,pci.bus_id");
  if (!rows) return {"discovery", kProblem, rows.error().message};
  Strings ours;
  Strings theirs;
  for (size_t i = 0; i < cards.items().size(); ++i) {
    const Value& card = cards.items()[i];
    const auto bytes = [&](const char* key) { return ParseQuantity(card[key].text()).value_or(Quantity{}).units; };
    // nvidia-smi reports no size for unified memory, nor for a card in MIG mode unless run as root.
    const bool has_size = i >= rows->size() || ParseInt((*rows)[i][2]).value_or(0) > 0;
    ours.push_back(Join({card["uuid"].text(), card["product"].text(),
                         has_size ? std::to_string((bytes("memory") + bytes("desktopMemory")) >> 20) : (*rows)[i][2],
                         card["busID"].text()},
                        ", "));
  }
  for (const Strings& row : *rows) theirs.push_back(Join(row, ", "));
  if (ours == theirs) return {"discovery", kOk, "nvidia-smi has the same UUIDs, names, memory and PCI addresses"};
  const auto [own, other] = std::ranges::mismatch(ours, theirs);
  return {"discovery", kProblem,
          fmt::format("berth finds {}, and nvidia-smi {}", own == ours.end() ? "no more" : *own,
                      other == theirs.end() ? "no more" : *other)};
}

// Runs the CUDA check on one card. The other cards are cordoned meanwhile, so that the job gets this one.
Result<Observation> TryCard(const ScratchServer& server, const Value& node, size_t index) {
  const std::vector<Value>& cards = node["status"]["gpus"].items();
  const Value& card = cards[index];
  const std::string subject = fmt::format("GPU {}", index);
  if (!card["fault"].text().empty()) return Observation{subject, kProblem, card["fault"].text()};
  if (!card["withheld"].text().empty()) return Observation{subject, kProblem, card["withheld"].text()};
  if (const std::vector<Value>& outside = card["outsideProcesses"].items(); !outside.empty())
    return Observation{subject, kNote,
                       fmt::format("it is not tried, since {} uses it", outside.front()["command"].text())};
  Strings label{"label", "node/" + node["metadata"]["name"].text(), "--overwrite"};
  for (const Value& each : cards)
    label.push_back(CardStateLabel(each["uuid"].text()) + (&each == &card ? "-" : fmt::format("={}", kCordoned)));
  BERTH_TRY(server.Run(label));
  std::string gpu_request = "--gpus=1";
  if (const std::vector<Value>& instances = card["instances"].items();
      !instances.empty() && node["status"]["sharing"]["migStrategy"].text() == "mixed")
    gpu_request = "--mig=" + instances.front()["profile"].text();
  const std::string job = fmt::format("gpu-{}", index);
  BERTH_TRY(
      server.Run({"run", "--detach", "--name=" + job, "--time=90s", gpu_request, "--", server.program(), kCudaCheck}));
  const auto passed = server.Run({"wait", "job/" + job, "--timeout=100s"});
  std::string said(Trim(server.Run({"logs", "job/" + job}).value_or("")));
  if (said.empty()) said = Split(Trim(server.Run({"why", "job/" + job}).value_or("")), '\n').front();
  BERTH_TRY(server.Run({"delete", "job/" + job, "--force"}));
  return Observation{subject, passed ? kOk : kProblem, said};
}

Status TryAll(Observations& seen) {
  ScratchServer server;
  BERTH_TRY(server.Start());
  const Value nodes = BERTH_TRY(server.Ask({"get", "gpunodes"}));
  for (const Value& node : nodes["items"].items()) {
    const Value& cards = node["status"]["gpus"];
    if (cards.items().empty()) return Fail("it finds no GPU");
    const Value& labels = node["metadata"]["labels"];
    seen.push_back({"driver", kOk,
                    fmt::format("{}, for CUDA {}", labels["nvidia.com/cuda.driver-version.full"].text(),
                                labels["nvidia.com/cuda.runtime-version.full"].text())});
    seen.push_back(CompareWithSmi(cards));
    for (size_t index = 0; index < cards.items().size(); ++index)
      seen.push_back(BERTH_TRY(TryCard(server, node, index)));
  }
  const auto is_tried = [](const Observation& each) {
    return each.subject.starts_with("GPU ") && each.verdict != kNote;
  };
  return std::ranges::any_of(seen, is_tried) ? Status()
                                             : Fail("no card is free to run a job on; try again when one is");
}

}  // namespace

Observations TryGpus() {
  const auto read_settings = [] { return AskSmi("mig.mode.current,mig.mode.pending,compute_mode"); };
  Observations seen{OfSystem()};
  const auto before = read_settings();
  if (const Status tried = TryAll(seen); !tried) seen.push_back({"scratch server", kProblem, tried.error().message});
  if (!before) return seen;
  const bool are_same = read_settings().value_or(std::vector<Strings>{}) == *before;
  seen.push_back(
      {"settings", are_same ? kOk : kProblem,
       are_same ? "the MIG and compute modes are as they were" : "a MIG or compute mode has changed meanwhile"});
  return seen;
}

}  // namespace berth::cli
