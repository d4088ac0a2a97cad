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
  // `root` is a folder of the host. `files` must outlive it.
  MpsDaemons(const DriverFiles& files, std::string root) : files_(files), root_(std::move(root)) {}

  // What the card's daemon was started for, if one was. 1 means no limits but each client's own.
  [[nodiscard]] std::optional<int> ReplicasOf(const Card& card) const;
  // Starts it if it is not running, or runs with other limits. It asks a daemon only now and then, unless `now`.
  Status Ensure(const Card& card, int replicas, bool now);
  Status Stop(const Card& card);
  // The result owns all that it uses.
  [[nodiscard]] AskMps AskerOf(const Card& card) const;

  // Folders of the host, which clients need.
  [[nodiscard]] std::string PipesOf(const Card& card) const { return FolderOf(card) + "/pipe"; }
  [[nodiscard]] std::string SharedMemoryOf(const Card& card) const { return FolderOf(card) + "/shm"; }

 private:
  // Short, since the path of a socket must be.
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
