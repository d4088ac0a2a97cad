#include "model/pod_constraints.h"

namespace berth::inline model {

std::strong_ordering SharedPodConstraints::Compare(const SharedPodConstraints& other) const {
  if (!constraints_ || !other.constraints_) return (constraints_ != nullptr) <=> (other.constraints_ != nullptr);
  return *constraints_ <=> *other.constraints_;
}

bool Clash(const HostPort& a, const HostPort& b) {
  return a.number == b.number && a.protocol == b.protocol &&
         (a.address.empty() || b.address.empty() || a.address == b.address);
}

}  // namespace berth::inline model
