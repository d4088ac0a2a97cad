// One container of a pod: what it asks for and what it runs.
#pragma once

#include <string>
#include <vector>

#include "api/field.h"
#include "model/workload.h"

namespace berth::manifest {

struct EnvironmentVariable {
  std::string name;
  std::string value;
  std::string field_path;  // A Downward API field to take the value from, such as "metadata.name".
  bool operator==(const EnvironmentVariable&) const = default;
};

struct Container {
  enum class Role : std::uint8_t { kInit, kSidecar, kMain };

  Role role = Role::kMain;
  std::string name;
  Resources requests;  // A missing request defaults to its limit.
  std::string image;
  Strings command;
  Strings args;
  std::string working_dir;
  std::vector<EnvironmentVariable> env;
  bool operator==(const Container&) const = default;
};

Container ReadContainer(const Field& container, bool is_init);

// Ends the `command` of a container in which a script of berth's runs the user's own command, given as `args`.
inline constexpr const char* kWrapperName = "berth-run";
// The command and the arguments, as their user gave them.
Strings CommandOf(const Container& container);

// The index of the container with this name; of the first main one, if `name` is empty.
Result<size_t> FindContainer(const std::vector<Container>& containers, std::string_view name);

// Reads the requests in a `resources` block. A missing request defaults to its limit.
Resources ReadRequests(const Field& resources);

// The pod's GPUs that container `index` gets for `resource`. Requesting containers get them in order, and an init
// container's GPUs are reused. GPUs from a profile or an annotation go to the containers that request none.
std::vector<HeldCard> CardsOfContainer(const std::vector<Container>& containers, size_t index,
                                       const std::vector<HeldCard>& held, std::string_view resource);

// A pod's peak requests, as Kubernetes counts: sidecars add to all later containers; other init containers run singly.
Resources SumRequests(const std::vector<Container>& containers);

}  // namespace berth::manifest
