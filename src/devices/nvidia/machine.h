// Discovers this machine's resources and GPUs, and describes them as a Node.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "devices/nvidia/card_health.h"
#include "devices/nvidia/card_processes.h"
#include "devices/nvidia/driver_files.h"
#include "devices/nvidia/mig_card.h"

namespace berth::devices {

struct XidEvent {
  int card = 0;
  std::int64_t xid = 0;
  unsigned instance = nvml::kNoInstance;  // The id of the GPU instance that it came from.
};

class Machine {
 public:
  // Finds the cards through NVML. Without a driver the machine has none, and why_no_cards() says why.
  explicit Machine(const DriverFiles& files);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() { Close(); }

  // The node before Advertise(), and without changing state: MIG mode, instances and processes.
  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] const std::string& why_no_cards() const { return why_no_cards_; }
  // False while the driver as a whole does not answer, and from Release() to Reopen().
  [[nodiscard]] bool is_open() const { return why_no_cards_.empty(); }

  // The next three methods invalidate every NVML handle, so no other thread may be using one.
  // While a card is lost, this periodically rediscovers the cards. A card that is gone stays listed.
  void FindReturned();
  // Lets go of the driver, since an open handle keeps a card from being reset and the driver from being unloaded.
  void Release(std::string why);
  void Reopen();

  // The card's compute processes; graphics ones are ignored, since a desktop opens every card. Fails if it is lost.
  [[nodiscard]] Result<std::vector<CardProcess>> ProcessesOn(int card);
  // Whether the driver returned a process list in the last ProcessesOn().
  [[nodiscard]] bool lists_processes() const { return listing_code_ == nvml::kSuccess; }
  // Call it after ProcessesOn() has succeeded for the card. The node's topology changes when the fabric comes up.
  CardHealth HealthOf(int card);
  [[nodiscard]] bool is_probing_fabric() const { return fabric_probe_.is_running(); }
  // The critical XIDs since the last call.
  std::vector<XidEvent> TakeXids();

  [[nodiscard]] const MigCard& mig(int card) const { return migs_[card]; }
  [[nodiscard]] nvml::Device device(int card) const { return devices_[card]; }
  [[nodiscard]] const nvml::Functions& api() const { return api_; }
  [[nodiscard]] Status SetExclusive(int card, bool exclusive) const;

 private:
  void Open();
  Status FindCards();
  void KeepLost(const std::vector<Card>& known);
  void Close();
  void ReadEvents();

  Node node_;
  nvml::Functions api_;
  bool initialized_ = false;
  bool released_ = false;
  nvml::Code listing_code_ = nvml::kNotSupported;
  bool has_lost_one_ = false;
  Duration opened_at_{};
  std::vector<nvml::Device> devices_;  // Null for a card that does not answer.
  std::vector<MigCard> migs_;
  std::set<int> awaiting_fabric_;
  FabricProbe fabric_probe_;
  nvml::EventSet events_ = nullptr;
  std::vector<XidEvent> xids_;
  std::string why_no_cards_;
};

// Turns MIG mode on or off. Call Machine::Release() first. This resets an A100, which takes seconds.
Status SetMigMode(const nvml::Functions& api, int card, bool on);

// Under WSL2 all cards are behind /dev/dxg, and have no device files of their own.
bool HasDeviceFiles(const Node& node);

}  // namespace berth::devices
