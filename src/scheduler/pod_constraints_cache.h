// Works out each pod's set of constraints. It keeps only the labels that some pod's terms look at, so that pods which
// differ in other labels still wait in one line, and gives no set of constraints at all until some pod has a term, a
// port or a volume.
#pragma once

#include <set>
#include <string>

#include "document/value.h"
#include "model/pod_constraints.h"

namespace berth::scheduler {

// A pod's labels in one string, which takes a tenth of the memory of a map.
std::string PackLabels(const Value& pod);
Labels UnpackLabels(std::string_view packed);

class PodConstraintsCache {
 public:
  // Takes what a pod asks. Says whether the set of constraintses of other pods may have changed.
  bool Note(const PodConstraints& asked);
  [[nodiscard]] SharedPodConstraints Of(const PodConstraints& asked, const std::string& ns,
                                        std::string_view packed_labels, std::vector<Attachment> volumes) const;

 private:
  bool any_term_ = false;
  std::set<std::string, std::less<>> keys_;
  mutable SharedPodConstraints last_;
};

}  // namespace berth::scheduler
