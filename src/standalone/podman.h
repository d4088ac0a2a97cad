// A container as a podman command. podman runs as the job's own user, so an image grants nothing that the user lacks.
#pragma once

#include <string>

#include "runtime/launch.h"
#include "standalone/host.h"

namespace berth::standalone {

struct ImageRun {
  std::string name;
  std::string image;
  Strings command;  // Empty for the image's own.
  Strings args;
  std::string folder;  // Empty for the image's own.
  StringMap variables;
  Strings mounts;          // "HOST:CONTAINER[:ro]"
  Strings devices;         // CDI names.
  bool as_caller = false;  // Overrides the image's user, so that new files belong to the user who runs podman.
  bool reads_input = false;
  bool on_terminal = false;
  std::int64_t memory_limit = 0;  // In bytes; zero for none.
};

// `outside` is the environment of podman itself.
runtime::Program PodmanRun(const Host& host, const ImageRun& run, StringMap outside);
runtime::Program PodmanExec(const Host& host, const std::string& name, const Strings& command, bool terminal,
                            StringMap outside);

// Whether the container path `path` is inside a mount. Mounting a file there would leave an empty file on the host.
bool IsInMount(const ImageRun& run, const std::string& path);

// Whether a variable describes the host, and would mislead inside an image: PATH, HOME, LD_LIBRARY_PATH and the like.
bool BelongsToHost(std::string_view variable);

// The container's hostPath volumes.
Strings HostPathMounts(const Value& pod, const std::string& container);

}  // namespace berth::standalone
