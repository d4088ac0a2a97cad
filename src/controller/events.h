// Posts Kubernetes Events, best effort: one that fails, or that comes while a thousand requests are queued, is dropped.
#pragma once

#include "kube/resources.h"

namespace berth::controller {

class Events {
 public:
  static constexpr const char* kNormal = "Normal";
  static constexpr const char* kWarning = "Warning";

  explicit Events(kube::Api& api) : api_(api) {}

  void Post(const ObjectKey& key, const std::string& uid, const char* type, std::string_view reason,
            std::string_view message);

 private:
  kube::Api& api_;
};

}  // namespace berth::controller
