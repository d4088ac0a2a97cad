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
  Strings versions;  // API versions of one group, the preferred first: "batch/v1".
  bool namespaced = true;
  bool custom = false;  // Not every cluster has it: it needs a CRD, or a newer Kubernetes.

  // An empty `ns` means every namespace.
  [[nodiscard]] std::string PathOf(const std::string& version, const std::string& ns,
                                   const std::string& name = "") const;
};

// All known resources. A kind that is in two API groups is listed twice, the older group first.
std::span<const ApiResource> ApiResources();
// Requires a kind that is in ApiResources().
const ApiResource& ResourceOf(std::string_view kind);

// Null unless berth knows this kind of that API group.
const ApiResource* FindResource(std::string_view kind, const std::string& api_version);

// The object's URL path, in its kind's preferred API version.
std::string PathOf(const ObjectKey& key, std::string_view subresource = "");
// The object's URL path, in its own apiVersion.
std::string PathOf(const Value& object);

// A call that deletes the object only if it has this uid.
ApiCall Deleting(const ObjectKey& key, const std::string& uid,
                 std::optional<std::int64_t> grace_seconds = std::nullopt);

struct ListScope {
  std::string ns;
  std::string query;  // "labelSelector=a%3Db"
  bool metadata_only = false;

  static ListScope Named(const std::string& ns, std::string_view name);
};

// The call for one page. `token` is the last page's `continue`.
ApiCall ListPage(const ApiResource& resource, const std::string& version, const ListScope& scope,
                 const std::string& token);
// Sets the object's apiVersion and kind, which the items of a list lack.
void NameKind(Value& object, const ApiResource& resource, const std::string& version);

// Lists all objects of the kind, in each API group that the cluster has. Runs the event loop until done.
Result<std::vector<Value>> ListAll(Api& api, std::string_view kind, const ListScope& scope = {});
// One object, from whichever group and version has it.
Result<std::optional<Value>> Fetch(Api& api, const ObjectKey& key);

}  // namespace berth::kube
