// PersistentVolumeClaims, PersistentVolumes and StorageClasses: where they let a pod go, and which volume a claim that
// waits for its first consumer gets there.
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
  std::string version;  // Of the volume, or else of the claim.
};

class Storage {
 public:
  using Nodes = std::function<std::vector<const Node*>()>;

  // Without `complete`, as with files, a claim, volume or class that is not known may exist elsewhere.
  explicit Storage(bool complete) : complete_(complete) {}

  // Takes the object, or null once it is gone.
  void Set(const ObjectKey& key, const Value* object);

  [[nodiscard]] VolumeNeeds Resolve(const std::string& ns, const Strings& claims, const Nodes& nodes) const;
  [[nodiscard]] std::vector<Attachment> AttachmentsOf(const std::string& ns, const Strings& claims) const;

  // For each claim that is not yet bound or being bound, the smallest volume that suits it on this node.
  [[nodiscard]] Result<std::vector<VolumeChoice>> Choose(const std::string& ns, const Strings& claims,
                                                         const Node& node) const;
  // Takes the choice as written, until its object next changes; or, without a node, takes that back.
  void Assume(const std::string& ns, const VolumeChoice& choice, const std::string& node);
  // Lets provisioners try again on the nodes where they gave up. Says whether there were any.
  bool ForgetRefusals();
  // Whether all are bound. Fails if they are not, and no longer will be, usable on this node.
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
    bool assumed = false;  // That has not been seen on the claim yet.
    Strings refused_on;    // The last few nodes on which its provisioner gave up.
  };

  struct Volume {
    VolumeTerms terms;
    Labels labels;
    std::vector<std::vector<NodeTerm>> places;  // Each list must match.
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
  // The smallest first. A volume that is kept for the claim is the only one.
  [[nodiscard]] Candidates CandidatesFor(const std::string& id, const VolumeClaim& claim) const;
  [[nodiscard]] std::vector<NodeTerm> WhereProvisioned(const VolumeClaim& claim) const;

  bool complete_;
  std::map<std::string, VolumeClaim> claims_;  // By "namespace/name".
  std::map<std::string, Volume> volumes_;
  std::set<std::string> unbound_;  // The volumes that are Available.
  std::map<std::string, Class> classes_;
};

}  // namespace berth::manifest
