#include "manifest/core/owners.h"

#include <algorithm>

namespace berth::manifest {

Owners ReadOwners(const Field& object) {
  const Field list = object["metadata"]["annotations"][kOwnersAnnotation];
  std::string text = list.Text();
  std::ranges::replace(text, ',', ' ');
  Owners owners = Words(text);
  if (!list || !owners.empty()) return owners;
  list.Error(R"(this names nobody; write users and groups, as in "ada, %vision", or "*" for everyone)");
  return {"root"};
}

Naming FindIn(const Owners& owners, const Submitter& submitter) {
  if (Contains(owners, submitter.name)) return Naming::kByName;
  const auto is_named = [&](const std::string& group) { return Contains(owners, "%" + group); };
  if (std::ranges::any_of(submitter.groups, is_named)) return Naming::kByGroup;
  return Contains(owners, "*") ? Naming::kAsAnyone : Naming::kNot;
}

}  // namespace berth::manifest
