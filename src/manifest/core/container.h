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
  std::string field_path;  // Takes the value from the pod, as "metadata.name" does.
  bool operator==(const EnvironmentVariable&) const = default;
};

struct Container {
  enum class Role : std::uint8_t { kInit, kSidecar, kMain };

  Role role = Role::kMain;
  std::string name;
  Resources requests;  // With limits standing in for missing requests.
  std::string image;
  Strings command;
  Strings args;
  std::string working_dir;
  std::vector<EnvironmentVariable> env;
  bool operator==(const Container&) const = default;
};

Container ReadContainer(const Field& container, bool is_init);

// The index of the container with this name; of the first main one, if `name` is empty.
Result<size_t> FindContainer(const std::vector<Container>& containers, std::string_view name);

// `requests` and `limits`, with limits standing in for missing requests.
Resources ReadRequests(const Field& resources);

// Those of a pod's cards that this container gets for `resource`. Containers that ask get them in turn, and an init
// container hands its own on. Cards that came with a profile or an annotation go to the containers that ask for none.
std::vector<HeldCard> CardsOfContainer(const std::vector<Container>& containers, size_t index,
                                       const std::vector<HeldCard>& held, std::string_view resource);

// As Kubernetes counts: sidecars add to all that starts after them, and other init containers run one at a time.
Resources SumRequests(const std::vector<Container>& containers);

}  // namespace berth::manifest
