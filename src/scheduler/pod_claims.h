// Which pods wait for, and hold, which ResourceClaims.
//
// A device is taken for as long as its claim is allocated. While no pod in the engine holds such a claim, the engine
// has a stand-in pod for it, which nobody can evict. So a device comes free when its claim lets go, not when its pod
// ends.
#pragma once

#include <set>

#include "engine/engine.h"
#include "manifest/catalog.h"
#include "manifest/dra/device_catalog.h"
#include "workloads/pod_info.h"

namespace berth::scheduler {

class PodClaims {
 public:
  // Both must outlive it. With `is_live`, Kubernetes makes the claims of templates and deallocates claims; otherwise
  // this class acts as if it had.
  PodClaims(manifest::DeviceCatalog& devices, const manifest::Catalog& catalog, bool is_live)
      : devices_(devices), catalog_(catalog), is_live_(is_live) {}

  // Takes a ResourceClaim, or null once it is gone.
  void SetClaim(const ObjectKey& key, const Value* object);
  // By "namespace/name". Null if there is none.
  [[nodiscard]] const manifest::ResourceClaim* Find(const std::string& claim) const;

  void SetWaiting(const workloads::PodInfo& pod);
  // Gives a started pod's claims their names.
  void NoteStart(const std::string& pod, Allocation& allocation, engine::Engine& engine);
  void SetHeld(const workloads::PodInfo& pod, const Allocation& allocation, bool is_ours);
  void Remove(const std::string& pod);

  // Each adds a pod's claims to its demand. The first is for a pod that waits, and returns what keeps it from starting.
  std::optional<Wait> AddToWaiting(const std::string& pod, Demand& demand, const engine::Fleet& fleet) const;
  // For any pod. It marks the extended resources that a DeviceClass gives GPUs for, so that quota and caps bind them.
  std::optional<Wait> AddExtendedGpus(const manifest::PodSpec& spec, Demand& demand, const engine::Fleet& fleet) const;
  // For a pod that does not exist yet. `skips_missing` leaves out the claims and templates that do not exist either.
  std::optional<Wait> AddToNew(const workloads::PodInfo& pod, bool skips_missing, Demand& demand,
                               const engine::Fleet& fleet) const;
  void AddToRunning(const workloads::PodInfo& pod, Demand& demand, const engine::Fleet& fleet) const;

  // Tells the engine of the claims that changed, and returns the waiting pods whose demands may have changed.
  std::set<std::string> Flush(engine::Engine& engine);
  // berth's pods that hold a device which another scheduler has since given to another claim.
  std::set<std::string> TakeDisplaced() { return std::exchange(displaced_, {}); }

 private:
  struct Reference {
    std::string claim;       // "namespace/name"
    std::string from;        // The template, if the claim is yet to be made of it.
    bool is_of_pod = false;  // Kubernetes makes it for this pod.
    bool is_of_run = false;  // NVIDIA's controller makes its template, for the ComputeDomain of `berth run`.
  };
  struct Claimant {
    std::string ns;
    std::string uid;
    std::vector<Reference> references;
    bool may_use_templates = false;
    Strings held;
  };
  struct Users {
    std::set<std::string> waiting;
    std::set<std::string> holders;
    std::set<std::string> former;  // The uids of pods that have held it since it was last free.
    HeldClaim held;                // As its holders have it.
    std::string node;
    bool is_ours = false;
    bool has_stand_in = false;
  };
  struct Draft;

  [[nodiscard]] Claimant Describe(const workloads::PodInfo& pod) const;
  void Hold(const std::string& pod, Claimant& claimant, const Allocation& allocation, bool is_ours);
  std::optional<Wait> Add(const Claimant& claimant, bool skips_missing, Demand& demand,
                          const engine::Fleet& fleet) const;
  std::optional<Wait> AddClaim(const Claimant& claimant, const Reference& reference, bool skips_missing,
                               Draft& draft) const;
  std::optional<Wait> AddUnallocated(const manifest::WrittenClaim& written, HeldClaim claim, const std::string& ns,
                                     Draft& draft) const;
  std::optional<Wait> AddClassResources(const std::string& ns, Draft& draft) const;
  void FlushClaim(const std::string& name, engine::Engine& engine);
  [[nodiscard]] bool IsLettingGo(const manifest::ResourceClaim& claim, const Users& users) const;
  [[nodiscard]] std::string NodeOf(const manifest::ResourceClaim& claim) const;
  void FindDisplaced(const engine::Fleet& fleet);

  manifest::DeviceCatalog& devices_;
  const manifest::Catalog& catalog_;
  bool is_live_;
  std::map<std::string, manifest::ResourceClaim> claims_;
  std::map<std::string, Users> users_;  // By claim, which need not exist.
  std::map<std::string, Claimant> pods_;
  std::set<std::string> changed_;
  std::set<std::string> displaced_;
  std::int64_t devices_version_ = 0;
  std::uint64_t extended_claims_ = 0;
};

}  // namespace berth::scheduler
