#include <unistd.h>

#include <algorithm>

#include "base/process.h"
#include "cli/doctor.h"
#include "document/yaml.h"

namespace berth::cli {
namespace {

using enum Observation::Verdict;

// "5.1.2" as {5, 1, 2}.
std::vector<std::int64_t> ParseVersion(const std::string& text) {
  std::vector<std::int64_t> numbers;
  for (const std::string& part : Split(text, '.')) numbers.push_back(ParseInt(part).value_or(0));
  return numbers;
}

bool CanRead(const std::string& podman, const std::string& spec) {
  const char* least = ParseVersion(spec) >= ParseVersion("0.7")   ? "5.1"
                      : ParseVersion(spec) >= ParseVersion("0.6") ? "4.6"
                                                                  : "4.1";
  return ParseVersion(podman) >= ParseVersion(least);
}

// The machine's NVIDIA CDI spec and its path. A spec in /var/run/cdi overrides one in /etc/cdi.
std::pair<std::string, Value> FindSpec() {
  std::pair<std::string, Value> found;
  for (const std::string folder : {"/etc/cdi/", "/var/run/cdi/"}) {
    for (const std::string& name : ListFolder(folder).value_or(Strings{})) {
      const auto documents = ParseYaml(ReadFile(folder + name).value_or(""));
      if (documents && !documents->empty() && documents->front()["kind"].text() == "nvidia.com/gpu")
        found = {folder + name, documents->front()};
    }
  }
  return found;
}

}  // namespace

Observation ExamineCdi(const Strings& devices) {
  constexpr const char* kSubject = "cards in images";
  if (geteuid() == 0 && FindProgram("nvidia-ctk")) return {kSubject, kOk, "berth has nvidia-ctk write their CDI spec"};
  const Strings words = Words(Capture({.command = {"podman", "--version"}}).value_or(""));
  const std::string podman = words.empty() ? "" : words.back();
  const std::string mend = fmt::format(
      "as root, run: nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml{}",
      CanRead(podman, "0.7.0") ? "" : " (from toolkit 1.19, with --feature-flag=no-additional-gids-for-device-nodes)");
  const auto [path, spec] = FindSpec();
  if (path.empty()) return {kSubject, kNote, "the machine has no CDI spec; " + mend};
  if (const std::string& version = spec["cdiVersion"].text(); !CanRead(podman, version))
    return {kSubject, kNote,
            fmt::format("{} has version {}, which podman {} cannot read; {}", path, Quoted(version), podman, mend)};
  for (const std::string& device : devices) {
    if (std::ranges::none_of(spec["devices"].items(),
                             [&](const Value& entry) { return entry["name"].text() == device; }))
      return {kSubject, kNote, fmt::format("{} has no device {}; {}", path, device, mend)};
  }
  return {kSubject, kOk, path + " has every card"};
}

}  // namespace berth::cli
