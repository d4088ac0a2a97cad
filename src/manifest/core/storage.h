// PersistentVolumeClaims, PersistentVolumes and StorageClasses: which nodes they allow a pod on, and which volume a
// WaitForFirstConsumer claim gets on a given node.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "api/field.h"
#include "api/object.h"
#include "model/workload.h"

namespace berth::manifest {

bool IsStorageKind(std::string_view kind);

inline constexpr const char* kSelectedNodeAnnotation = "volume.kubernetes.io/selected-node";

struct VolumeNeeds {
  std::vector<VolumeRule> rules;
  std::vector<Attachment> attachments;
  std::optional<Wait> blocked;
};

struct VolumeChoice {
  std::string claim;
  std::string claim_uid;
  std::string volume;   // Empty if one is to be provisioned.
  std::string version;  // The resourceVersion of the volume, or of the claim if `volume` is empty.
};

class Storage {
 public:
  using Nodes = std::function<std::vector<const Node*>()>;

  // If `complete` is false, as when reading files, an unknown claim, volume or class may exist elsewhere.
  explicit Storage(bool complete) : complete_(complete) {}

  // Stores the object, or removes it if `object` is null.
  void Set(const ObjectKey& key, const Value* object);

  [[nodiscard]] VolumeNeeds Resolve(const std::string& ns, const Strings& claims, const Nodes& nodes) const;
  [[nodiscard]] std::vector<Attachment> AttachmentsOf(const std::string& ns, const Strings& claims) const;

  // For each claim that is not yet bound or being bound, the smallest volume that suits it on this node.
  [[nodiscard]] Result<std::vector<VolumeChoice>> Choose(const std::string& ns, const Strings& claims,
                                                         const Node& node) const;
  // Assumes that `choice` was written to the API server, until its volume or claim changes. An empty `node` undoes it.
  void Assume(const std::string& ns, const VolumeChoice& choice, const std::string& node);
  // Lets provisioners try again on the nodes where they gave up. Returns whether there were any such nodes.
  bool ForgetRefusals();
  // Whether all the claims are bound. Fails if one can no longer become usable on this node.
  [[nodiscard]] Result<bool> AreBound(const std::string& ns, const Strings& claims, const Node& node) const;

 private:
  struct VolumeTerms {
    std::string storage_class;
    std::string mode;
    std::string attributes_class;
    Strings access;
    std::int64_t bytes = 0;
    std::string version;
    bool deleting = false;
  };

  struct VolumeClaim {
    VolumeTerms terms;
    std::string uid;
    Selector selector;
    std::string volume;
    bool bound = false;
    std::string selected_node;
    bool assumed = false;  // `selected_node` was set by Assume() and is not yet seen on the claim.
    Strings refused_on;    // The last few nodes on which its provisioner gave up.
  };

  struct Volume {
    VolumeTerms terms;
    Labels labels;
    std::vector<std::vector<NodeTerm>> places;  // Node affinity: a node must match a term of every list.
    std::string driver;
    std::string claim;  // "namespace/name"
    std::string claim_uid;
    bool available = false;
  };

  struct Class {
    bool waits = false;  // WaitForFirstConsumer
    std::string provisioner;
    std::vector<NodeTerm> topologies;
  };

  using Candidates = std::vector<const std::pair<const std::string, Volume>*>;

  static VolumeTerms ReadTerms(const Field& object, const Field& size);
  void SetClaim(const std::string& id, const Field& object);
  static Volume ReadVolume(const Field& object);
  [[nodiscard]] std::optional<Wait> WhyUnusable(const std::string& ns, const std::string& name) const;
  // The volumes that could satisfy the claim, smallest first. A volume pre-bound to the claim is the only candidate.
  [[nodiscard]] Candidates CandidatesFor(const std::string& id, const VolumeClaim& claim) const;
  [[nodiscard]] std::vector<NodeTerm> WhereProvisioned(const VolumeClaim& claim) const;

  bool complete_;
  std::map<std::string, VolumeClaim> claims_;  // By "namespace/name".
  std::map<std::string, Volume> volumes_;
  std::set<std::string> unbound_;  // The volumes that are Available.
  std::map<std::string, Class> classes_;
};

}  // namespace berth::manifest
