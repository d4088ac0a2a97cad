// The pods that a set of files stands for: those written out, as in a dump, and those that their owners would make.
#pragma once

#include <string>
#include <vector>

#include "checks/loader.h"

namespace berth::simulation {

struct ExpandedPod {
  Value pod;
  ObjectKey owner;     // The top-level one; the pod itself if it has none.
  std::string fault;   // An error in the pod or its owner.
  std::string held{};  // Why its owner would not make it yet.
};

// In order of arrival, which each pod carries as its berth.dev/arrival. Finished pods are among them.
std::vector<ExpandedPod> ExpandPods(const Loaded& loaded);

}  // namespace berth::simulation
