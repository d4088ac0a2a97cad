// Who may use a queue, a namespace or a priority class on one server.
#pragma once

#include "api/field.h"

namespace berth::manifest {

inline constexpr const char* kOwnersAnnotation = "berth.dev/allowed-users";

struct Submitter {
  std::string name;
  Strings groups;
  bool is_admin = false;
};

// Users, groups with a "%" before them, or "*" for everyone. Empty if the object has no such annotation.
using Owners = Strings;
Owners ReadOwners(const Field& object);

// How closely the owners name the submitter; the larger, the closer.
enum class Naming : std::uint8_t { kNot, kAsAnyone, kByGroup, kByName };
Naming FindIn(const Owners& owners, const Submitter& submitter);

}  // namespace berth::manifest
