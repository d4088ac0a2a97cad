// One MPS control daemon for each card that needs one, since a daemon serves one user at a time. The daemons outlive
// this process, and a later one finds them by their folders.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "devices/nvidia/driver_files.h"
#include "devices/nvidia/mps_clients.h"
#include "model/node.h"

namespace berth::devices {

class MpsDaemons {
 public:
  // `root` is the host directory for the daemons' files. `files` must outlive this object.
  MpsDaemons(const DriverFiles& files, std::string root) : files_(files), root_(std::move(root)) {}

  // The replica count that the card's daemon was started with, if it has one. 1 means no limits but each client's own.
  [[nodiscard]] std::optional<int> ReplicasOf(const Card& card) const;
  // Starts the daemon, or restarts it if its limits differ. Probes a running one only at intervals, unless `now`.
  Status Ensure(const Card& card, int replicas, bool now);
  Status Stop(const Card& card);
  // A function that sends commands to the card's daemon. It may outlive this object.
  [[nodiscard]] AskMps CommandSenderOf(const Card& card) const;

  // The host directories that MPS clients need.
  [[nodiscard]] std::string PipesOf(const Card& card) const { return FolderOf(card) + "/pipe"; }
  [[nodiscard]] std::string SharedMemoryOf(const Card& card) const { return FolderOf(card) + "/shm"; }

 private:
  // The daemon's directory. The UUID is shortened, since a Unix socket's path has a length limit.
  [[nodiscard]] std::string FolderOf(const Card& card) const { return root_ + "/" + card.uuid.substr(0, 12); }
  [[nodiscard]] bool IsRunning(const Card& card) const;
  [[nodiscard]] std::string RecordOf(const Card& card) const { return files_.Reach(FolderOf(card) + "/replicas"); }
  [[nodiscard]] Invocation Control(const Card& card, const std::string& command) const;
  void OpenToContainers(const std::string& folder) const;

  const DriverFiles& files_;
  std::string root_;
  std::map<std::string, Duration> answered_at_;
};

}  // namespace berth::devices
