// What a namespace demands of its pods: the Pod Security level `restricted`, and requests or limits for a
// ResourceQuota. The pods that berth makes for `run`, notebooks and pipelines are fitted to that, and others are left
// as they are.
#pragma once

#include <map>

#include "api/object.h"

namespace berth::manifest {

class NamespaceRules {
 public:
  // Takes a Namespace, a ResourceQuota or a LimitRange, or null once it is gone.
  void Set(const ObjectKey& key, const Value* object);
  // Adds what a pod or a template lacks to be accepted. Returns a sentence for each amount that it had to make up.
  Strings Fit(const std::string& ns, Value& pod) const;

 private:
  // By "requests.cpu", "limits.memory" and so on.
  [[nodiscard]] std::map<std::string, std::int64_t> FindDemanded(const std::string& ns) const;

  std::map<std::string, bool> is_restricted_;
  std::map<std::string, std::map<ObjectKey, Value>> specs_;  // By namespace.
};

}  // namespace berth::manifest
