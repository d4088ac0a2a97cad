#include "standalone/podman.h"

#include <algorithm>

#include "document/json.h"

namespace berth::standalone {
namespace {

runtime::Program Podman(const Host& host, const Strings& words, StringMap outside) {
  for (const char* setting : {"CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF", "CONTAINERS_REGISTRIES_CONF"}) {
    if (const char* value = std::getenv(setting)) outside.emplace(setting, value);
  }
  outside.emplace("PODMAN_IGNORE_CGROUPSV1_WARNING", "1");  // Otherwise podman 5 warns in each job's output.
  runtime::Program program{.argv = host.podman, .env = runtime::Assignments(outside), .folder = "/"};
  program.argv.insert(program.argv.end(), words.begin(), words.end());
  return program;
}

}  // namespace

bool BelongsToHost(std::string_view variable) {
  static const Strings kNames{"PATH",     "HOME",        "PWD",        "OLDPWD",     "SHELL",    "TMPDIR",
                              "HOSTNAME", "VIRTUAL_ENV", "PYTHONHOME", "PYTHONPATH", "CUDA_HOME"};
  static const Strings kPrefixes{"LD_", "XDG_", "CONTAINER", "CONDA_", "DBUS_"};
  return Contains(kNames, variable) || variable.ends_with('*') ||
         std::ranges::any_of(kPrefixes, [&](const std::string& prefix) { return variable.starts_with(prefix); });
}

bool IsInMount(const ImageRun& run, const std::string& path) {
  return std::ranges::any_of(run.mounts, [&](const std::string& mount) {
    const std::string place = Split(mount, ':')[1];
    return (path + "/").starts_with(place.ends_with('/') ? place : place + "/");
  });
}

runtime::Program PodmanRun(const Host& host, const ImageRun& run, StringMap outside) {
  Strings words{"run", "--rm", "--replace", "--name=" + run.name, "--network=host", "--ipc=host", "--log-driver=none"};
  // Otherwise SELinux denies the container the GPUs, the MPS pipes and its user's folders.
  words.emplace_back("--security-opt=label=disable");
  for (const auto& [name, value] : run.variables) {
    // Where possible, only the name goes on the command line, which any user can read; the value is inherited.
    words.push_back(BelongsToHost(name) ? fmt::format("--env={}={}", name, value) : "--env=" + name);
    if (!BelongsToHost(name)) outside[name] = value;
  }
  for (const std::string& mount : run.mounts) words.push_back("--volume=" + mount);
  for (const std::string& device : run.devices) words.push_back("--device=" + device);
  if (run.memory_limit > 0) words.push_back(fmt::format("--memory={}", run.memory_limit));
  if (run.reads_input) words.emplace_back("--interactive");
  if (run.on_terminal) words.insert(words.end(), {"--tty", "--detach-keys="});
  if (run.as_caller) words.emplace_back("--user=0:0");
  if (!run.folder.empty()) words.push_back("--workdir=" + run.folder);
  if (!run.command.empty()) words.push_back("--entrypoint=" + ToJson(Value::Of(run.command)));
  words.insert(words.end(), {"--", run.image});
  words.insert(words.end(), run.args.begin(), run.args.end());
  runtime::Program program = Podman(host, words, std::move(outside));
  program.cleanup = Podman(host, {"rm", "--force", "--ignore", "--time=0", run.name}, {}).argv;
  return program;
}

runtime::Program PodmanExec(const Host& host, const std::string& name, const Strings& command, bool terminal,
                            StringMap outside) {
  Strings words{"exec", terminal ? "-it" : "-i", name};
  words.insert(words.end(), command.begin(), command.end());
  return Podman(host, words, std::move(outside));
}

Strings HostPathMounts(const Value& pod, const std::string& container) {
  StringMap paths;
  for (const Value& volume : pod["spec"]["volumes"].items())
    paths[volume["name"].text()] = volume["hostPath"]["path"].text();
  Strings mounts;
  for (const char* list : {"initContainers", "containers"}) {
    for (const Value& entry : pod["spec"][list].items()) {
      for (const Value& mount : entry["volumeMounts"].items()) {
        const std::string& path = paths[mount["name"].text()];
        if (entry["name"].text() != container || path.empty()) continue;
        mounts.push_back(fmt::format("{}/{}:{}{}", path, mount["subPath"].text(), mount["mountPath"].text(),
                                     mount["readOnly"].IsTrue() ? ":ro" : ""));
      }
    }
  }
  return mounts;
}

}  // namespace berth::standalone
