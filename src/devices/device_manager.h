// Keeps this machine's cards as the config asks, for `berth serve` and for `berth agent`.
//
// Look() computes the cards' desired state, and changes nothing (devices/device_manager.cc). Converge() then applies
// it, except to a card that a pod holds in another configuration: that card stays as it is until the pod has left. A
// card that cannot be changed is withheld from new jobs, with the reason, and retried
// (devices/device_manager_changes.cc). The other methods give a job access to its cards
// (devices/device_manager_grants.cc).
//
// Driver operations that can take seconds run on other threads. A call waits briefly for the work that it has started,
// and then leaves the result to a later call; is_working() is true meanwhile.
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
  std::string host_root;  // Where the host's / is mounted; empty outside a container.
  std::string driver_root;
  std::string mps_root;
  Duration overuse_grace = Seconds(30);
  std::string health_check;                     // See HealthChecks.
  std::function<std::string(pid_t)> holder_of;  // The holder that owns a process; "" if no pod does.
};

class DeviceManager {
 public:
  explicit DeviceManager(DeviceManagerOptions options);

  // Restores state from an earlier process's GpuNode: the set-up to keep under a bad config, the faults and resets.
  void Remember(const Value& gpu_node);

  // `labels` are the node's labels. Look() and Converge() both return node().
  const Node& Look(const GpuConfig& config, const Labels& labels, const std::vector<GpuHolder>& gpu_holders);
  const Node& Converge(const std::vector<GpuHolder>& gpu_holders);

  // What a container needs to use these cards. Fails unless Converge() has prepared them.
  [[nodiscard]] Result<Grant> GrantOf(const std::vector<HeldCard>& cards) const;
  // True if GrantOf() succeeds and, with `needs_cdi`, the CDI spec has the devices. False while work is under way that
  // may make the cards ready; otherwise an error says why they are not.
  Result<bool> IsReady(const std::vector<HeldCard>& cards, bool needs_cdi);
  // The devices that a holder of these cards must not access: the other cards, and the other MIG instances.
  [[nodiscard]] std::vector<dev_t> OthersDevices(const std::vector<HeldCard>& cards) const;
  // See CdiSpec::Update().
  Result<bool> WriteCdiSpec(const Strings& needed = {});

  // Finds the card or MIG instance that now has this UUID, and returns a HeldCard for all of it.
  [[nodiscard]] std::optional<HeldCard> FindDevice(const std::string& uuid) const;
  // The cards' current utilization; see Sampler::Read().
  std::vector<CardReading> Sample(const std::vector<GpuHolder>& gpu_holders, Duration period);
  // Starts TerminateMpsClients() for these processes of a holder.
  void EndMpsWork(const GpuHolder& holder, const std::vector<pid_t>& pids) const;

  // Called at exit. Waits for a running reset or MIG mode change, so that Describe() has it; false if there was none.
  bool FinishReset();
  // Called at exit. Stops the MPS daemons that no pod needs.
  void Rest(const std::vector<GpuHolder>& gpu_holders);
  // Calls Rest() and, once no MPS daemon or background work is left, releases the driver until the next Look().
  void ReleaseDriver(const std::vector<GpuHolder>& gpu_holders, const std::string& why);

  // The node after Advertise(), with only the labels that are derived from its cards.
  [[nodiscard]] const Node& node() const { return node_; }
  // Like node(), but a card that has not yet left MIG mode is shown as in MIG mode.
  [[nodiscard]] Node NodeAsItIs() const;
  [[nodiscard]] Value Describe() const;
  [[nodiscard]] const std::vector<Overuse>& overuses() const { return overuses_; }
  // Whether there is an MPS daemon to monitor, a change to finish, or a dynamic MIG instance to remove after use.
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

    // Records a failure. Failures in quick succession are retried with increasing backoff.
    void Note(const std::string& error);
  };
  struct Reset {
    std::string wanted;  // The current value of the CardResetLabel() label.
    std::string done;    // The last value of that label that was acted on.
    std::string error;
    std::string waits_for;

    [[nodiscard]] bool is_due() const { return !wanted.empty() && wanted != done; }
  };
  // The state that is kept for one card.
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
  [[nodiscard]] bool IsCardListCurrent() const;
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
  // These return false while the card has not reached its desired state.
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
  std::map<std::string, CardRecord> records_;  // By card UUID.
  ExclusiveWork exclusive_;
  std::vector<Overuse> overuses_;
  std::vector<Adapter> adapters_;
  Duration adapters_seen_until_{};

  Failure mps_failure_;     // The failure of an MPS daemon for shares. It does not block other jobs.
  int started_ = 0;         // Counts the work that Converge() has started.
  bool has_setup_ = false;  // Whether node_ was ever configured.
  bool has_looked_ = true;
  bool stands_aside_ = false;
  bool awaits_turn_ = false;  // A change to a card is waiting for other background work to end.
  bool busy_ = false;
};

}  // namespace berth::devices
