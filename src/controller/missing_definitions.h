// Creates the CRDs of other projects that the cluster lacks. A chart that is only rendered cannot tell which those are,
// so it lists them all in a ConfigMap. One that exists is never changed.
#pragma once

#include "kube/reflector.h"

namespace berth::controller {

class MissingDefinitions {
 public:
  // The session must outlive it. berth itself is in `ns`.
  MissingDefinitions(kube::Session& session, const std::string& ns);

  // Tries each once, and again after a failure or a change of the list.
  void Create(kube::Api& api);

 private:
  StringMap due_;  // As JSON, by name.
  Duration next_try_{};
  kube::Reflector reflector_;
};

}  // namespace berth::controller
