// Keeps this machine's cards as the config asks, for `berth serve` and for `berth agent`.
//
// Look() says what the cards are to be, and changes nothing (devices/device_manager.cc). Converge() then makes each
// card so, unless a holder holds it in another way: that card stays as it is until the holder has left. A card that
// cannot be changed is withheld, with the reason, and tried again (devices/device_manager_changes.cc). The rest says
// what a job gets (devices/device_manager_grants.cc).
//
// What can take the driver seconds runs on other threads. A call waits a moment for what it has started, and then
// leaves it to a later call; is_working() says so.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "devices/grant.h"
#include "devices/health_checks.h"
#include "devices/nvidia/cdi_spec.h"
#include "devices/nvidia/machine.h"
#include "devices/nvidia/mig_instances.h"
#include "devices/nvidia/mps.h"
#include "devices/nvidia/sampler.h"
#include "devices/nvidia/xid_faults.h"
#include "devices/overuse.h"
#include "document/value.h"
#include "model/gpu_config.h"

namespace berth::devices {

struct GpuHolder {
  std::string id;
  std::vector<HeldCard> cards;
};

struct DeviceManagerOptions {
  std::string host_root;  // See DriverFiles.
  std::string driver_root;
  std::string mps_root;
  Duration overuse_grace = Seconds(30);
  std::string health_check;                     // See HealthChecks.
  std::function<std::string(pid_t)> holder_of;  // "" for a process of no pod.
};

class DeviceManager {
 public:
  explicit DeviceManager(DeviceManagerOptions options);

  // Takes the GpuNode that an earlier process described: the set-up to keep under a bad config, the faults and resets.
  void Remember(const Value& gpu_node);

  // `labels` are the node's own. Both return node().
  const Node& Look(const GpuConfig& config, const Labels& labels, const std::vector<GpuHolder>& gpu_holders);
  const Node& Converge(const std::vector<GpuHolder>& gpu_holders);

  // Fails unless Converge() has made the cards ready for this.
  [[nodiscard]] Result<Grant> GrantOf(const std::vector<HeldCard>& cards) const;
  // Whether GrantOf() succeeds, and with `needs_cdi` the spec has its devices. False while work is under way that may
  // make it so; otherwise the error says why not.
  Result<bool> IsReady(const std::vector<HeldCard>& cards, bool needs_cdi);
  // The devices that a holder of these cards has no business with: the other cards, and the other MIG instances.
  [[nodiscard]] std::vector<dev_t> OthersDevices(const std::vector<HeldCard>& cards) const;
  // See CdiSpec::Update().
  Result<bool> WriteCdiSpec(const Strings& needed = {});

  // The card, or the MIG instance, that has this UUID now, held whole.
  [[nodiscard]] std::optional<HeldCard> FindDevice(const std::string& uuid) const;
  // What the cards are doing; see Sampler::Read().
  std::vector<CardReading> Sample(const std::vector<GpuHolder>& gpu_holders, Duration period);
  // Starts TerminateMpsClients() for these processes of a holder.
  void EndMpsWork(const GpuHolder& holder, const std::vector<pid_t>& pids) const;

  // For when this process ends: waits for a reset, so that Describe() has it, and says whether there was one.
  bool FinishReset();
  // Likewise: stops the MPS daemons that no holder needs.
  void Rest(const std::vector<GpuHolder>& gpu_holders);
  // As Rest(); and once no daemon and no work is left, it lets go of the driver until the next Look().
  void StandAside(const std::vector<GpuHolder>& gpu_holders, const std::string& why);

  // Advertised, with only the labels that follow from the cards.
  [[nodiscard]] const Node& node() const { return node_; }
  // As node(), but a card that has yet to leave MIG mode is in it.
  [[nodiscard]] Node NodeAsItIs() const;
  [[nodiscard]] Value Describe() const;
  [[nodiscard]] const std::vector<Overuse>& overuses() const { return overuses_; }
  // Whether it has a daemon to watch, a change to finish, or an instance to merge when its holder leaves.
  [[nodiscard]] bool is_busy() const { return busy_ || is_working(); }
  // Whether to call Look() and Converge() again soon, for the result of work on another thread.
  [[nodiscard]] bool is_working() const;
  // False if the last Look() saw nothing, since NVML was released for a reset or a change of MIG mode.
  [[nodiscard]] bool has_looked() const { return has_looked_; }
  // False until the MIG instances of every card have been listed.
  [[nodiscard]] bool knows_instances() const;
  [[nodiscard]] const std::string& why_no_cards() const { return machine_.why_no_cards(); }
  [[nodiscard]] const std::string& host_name() const { return machine_.node().name; }
  [[nodiscard]] const DriverFiles& files() const { return files_; }

 private:
  static constexpr Seconds kPatience{1};

  struct Failure {
    std::string message;
    int failures = 0;
    Duration retry_at{};

    // Failures that follow each other closely are tried again later and later.
    void Note(const std::string& error);
  };
  struct Reset {
    std::string wanted;  // The value of CardResetLabel(),
    std::string done;    // and the last that was acted on.
    std::string error;
    std::string waits_for;

    [[nodiscard]] bool is_due() const { return !wanted.empty() && wanted != done; }
  };
  // What is kept of one card.
  struct CardRecord {
    MigInstances instances;
    Failure failure;
    Reset reset;
    size_t mps_holders = 0;
    std::string unsound;  // Why the driver, or an XID, keeps new work off it.
  };
  // A reset, or a change of MIG mode. NVML is released meanwhile.
  struct ExclusiveWork {
    std::string uuid;
    std::string reset;  // Reset::wanted; empty for a change of mode.
    std::future<Status> result;
  };

  static std::vector<HeldCard> HeldOn(const Card& card, const std::vector<GpuHolder>& gpu_holders);
  [[nodiscard]] const CardRecord& RecordOf(const Card& card) const;
  // False once a change of MIG mode has made the driver list other cards than Look() saw.
  [[nodiscard]] bool IsInStep() const;
  [[nodiscard]] bool UsesDriverElsewhere() const;

  void NoteXids();
  void ListInstances();
  void Inspect(int index, Card& card, const std::vector<GpuHolder>& gpu_holders,
               std::vector<OveruseWatch::Reading>& readings);
  void SortProcesses(int index, Card& card, const std::vector<CardProcess>& processes,
                     const std::vector<GpuHolder>& gpu_holders, std::vector<OveruseWatch::Reading>& readings) const;
  [[nodiscard]] std::string WhyWithheld(int index, const Card& card) const;

  void Collect(Duration until);
  void EndExclusiveWork();
  void StartExclusiveWork(int index, std::string reset, std::function<Status()> work);
  // These give false if the card is not there yet.
  bool Sync(int index, const std::vector<HeldCard>& held);
  Result<bool> SetUp(int index, const std::vector<HeldCard>& held, bool changing, bool is_to_be_checked);
  Result<bool> Shape(int index, const std::vector<HeldCard>& held);
  void SyncReset(int index, const std::vector<HeldCard>& held);
  Status SyncMps(int index, const std::vector<HeldCard>& held, bool changing);
  void NoteFailure(const std::string& uuid, const std::string& error);

  DeviceManagerOptions options_;
  DriverFiles files_;
  Machine machine_;
  Sampler sampler_{machine_, options_.holder_of};
  MpsDaemons mps_;
  CdiSpec cdi_{files_};
  OveruseWatch watch_;
  HealthChecks checks_{files_, options_.health_check};
  Node node_;
  Labels labels_;
  XidFaults xid_faults_;
  std::map<std::string, CardRecord> records_;  // By UUID.
  ExclusiveWork exclusive_;
  std::vector<Overuse> overuses_;
  std::vector<Adapter> adapters_;
  Duration adapters_seen_until_{};

  Failure mps_failure_;     // Of a daemon for shares, which keeps no other job off its card.
  int started_ = 0;         // Counts the work that Converge() has started.
  bool has_setup_ = false;  // Whether node_ was ever configured.
  bool has_looked_ = true;
  bool stands_aside_ = false;
  bool awaits_turn_ = false;  // A change waits for other work to end.
  bool busy_ = false;
};

}  // namespace berth::devices
