// Where the API server keeps each kind that berth reads or writes.
#pragma once

#include <functional>
#include <span>

#include "api/object.h"
#include "kube/api.h"

namespace berth::kube {

struct ApiResource {
  std::string kind;
  std::string plural;
  Strings versions;  // Of one group, the preferred first: "batch/v1".
  bool namespaced = true;
  bool custom = false;  // It exists only where its CRD does.

  // An empty `ns` means every namespace.
  [[nodiscard]] std::string PathOf(const std::string& version, const std::string& ns,
                                   const std::string& name = "") const;
};

// A kind that two groups have is there twice, the older group first.
std::span<const ApiResource> ApiResources();
// Requires a kind that is among them.
const ApiResource& ResourceOf(std::string_view kind);

// In the kind's preferred version.
std::string PathOf(const ObjectKey& key, std::string_view subresource = "");
// In its own.
std::string PathOf(const Value& object);

// Deletes this very object, and no other of its name.
ApiCall Deleting(const ObjectKey& key, const std::string& uid,
                 std::optional<std::int64_t> grace_seconds = std::nullopt);

struct ListScope {
  std::string ns;
  std::string query;  // "labelSelector=a%3Db"
  bool metadata_only = false;
};

// The call for one page. `token` is the last page's `continue`.
ApiCall ListPage(const ApiResource& resource, const std::string& version, const ListScope& scope,
                 const std::string& token);
// The items of a list lack these two.
void NameKind(Value& object, const ApiResource& resource, const std::string& version);

// All objects of the kind, in each group that the cluster has, page by page. It turns the loop.
Result<std::vector<Value>> ListAll(Api& api, std::string_view kind, const ListScope& scope = {});
// One object, from whichever group and version has it.
Result<std::optional<Value>> Fetch(Api& api, const ObjectKey& key);

}  // namespace berth::kube
