// Constraints between pods: pod affinity and anti-affinity, topology spread, host ports and volume attachments.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/selector.h"

namespace berth::inline model {

// A required pod affinity or anti-affinity term: the selected pods, within one domain of `topology_key`.
struct PodTerm {
  std::optional<Selector> selector;  // If unset, the term selects no pod.
  Strings namespaces;                // If this and namespace_selector are unset, the pod's own namespace.
  std::optional<Selector> namespace_selector;
  std::string topology_key;

  auto operator<=>(const PodTerm&) const = default;
};

// A topology spread constraint with DoNotSchedule.
struct Spread {
  std::optional<Selector> selector;
  std::string topology_key;
  std::int64_t max_skew = 1;
  std::int64_t min_domains = 1;
  bool honours_affinity = true;  // nodeAffinityPolicy: only nodes that the pod selects count as domains.
  bool honours_taints = false;   // nodeTaintsPolicy: only nodes whose taints the pod tolerates count.

  auto operator<=>(const Spread&) const = default;
};

struct HostPort {
  std::int64_t number = 0;
  std::string protocol;
  std::string address;  // The host IP; empty for all of the node's addresses.

  auto operator<=>(const HostPort&) const = default;
};

// A volume that counts against a node's attach limit, or that only one pod may use.
struct Attachment {
  std::string volume;
  std::string driver;  // Empty if no CSI driver serves it.
  bool exclusive = false;

  auto operator<=>(const Attachment&) const = default;
};

// With a CSI driver's name appended: the allocatable resource for how many of its volumes a node can attach.
inline constexpr const char* kAttachable = "attachable-volumes-csi-";

struct PodConstraints {
  std::string ns;
  Labels labels;  // The pod's labels. Those that no term selects on may be left out.
  std::vector<PodTerm> affinity;
  std::vector<PodTerm> anti_affinity;
  std::vector<Spread> spreads;
  std::vector<HostPort> ports;
  std::vector<Attachment> volumes;

  auto operator<=>(const PodConstraints&) const = default;

  [[nodiscard]] bool has_terms() const { return seeks() || !anti_affinity.empty(); }
  // Whether starting another pod can make this pod schedulable.
  [[nodiscard]] bool seeks() const { return !affinity.empty() || !spreads.empty(); }
};

// A pointer to immutable PodConstraints that compares by value and is cheap to copy. It is null for most pods.
class SharedPodConstraints {
 public:
  SharedPodConstraints() = default;
  explicit SharedPodConstraints(PodConstraints constraints)
      : constraints_(std::make_shared<const PodConstraints>(std::move(constraints))) {}

  explicit operator bool() const { return constraints_ != nullptr; }
  const PodConstraints& operator*() const { return *constraints_; }
  const PodConstraints* operator->() const { return constraints_.get(); }
  [[nodiscard]] bool seeks() const { return constraints_ && constraints_->seeks(); }

  bool operator==(const SharedPodConstraints& other) const { return std::is_eq(*this <=> other); }
  std::strong_ordering operator<=>(const SharedPodConstraints& other) const {
    return constraints_ == other.constraints_ ? std::strong_ordering::equal : Compare(other);
  }

 private:
  [[nodiscard]] std::strong_ordering Compare(const SharedPodConstraints& other) const;

  std::shared_ptr<const PodConstraints> constraints_;
};

bool Clash(const HostPort& a, const HostPort& b);

}  // namespace berth::inline model
