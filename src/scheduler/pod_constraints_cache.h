// Builds each pod's PodConstraints. It keeps only the labels that some pod's terms select on, so that pods which differ
// in other labels share an equivalence class. It returns no constraints until some pod has a term, a port or a volume.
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
  // Records a pod's constraints. Returns whether Of() may now answer differently for other pods. With `only`,
  // other label keys than its own are passed over.
  bool Note(const PodConstraints& asked, const Labels* only = nullptr);
  [[nodiscard]] SharedPodConstraints Of(const PodConstraints& asked, const std::string& ns,
                                        std::string_view packed_labels, std::vector<Attachment> volumes) const;

 private:
  bool any_term_ = false;
  std::set<std::string, std::less<>> keys_;
  mutable SharedPodConstraints last_;
};

}  // namespace berth::scheduler
