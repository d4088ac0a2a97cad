// Notices when the lock, the socket or the store of a running server is removed, and puts it back. Otherwise a second
// server could start the same pods, no client could connect, or all that was acknowledged would be lost at a restart.
#pragma once

#include <map>

#include "standalone/server/state_folder.h"
#include "store/store.h"

namespace berth::standalone {

class StateWatch {
 public:
  // Both must outlive it. `listener` is from ListenInStateFolder().
  StateWatch(StateFolder& state, store::Store& store, Fd listener);

  // A descriptor that becomes readable when Check() is due.
  [[nodiscard]] int fd() const { return events_.get(); }
  [[nodiscard]] int listener() const { return listener_.get(); }
  // Fails if the server must stop at once: the folder is gone, or another server has it.
  Status Check();
  // Why the store's files could not be put back yet, or "".
  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  [[nodiscard]] bool HasChanged(const std::string& name) const;
  void Remember(const std::string& name);
  Status WriteBackStore();

  StateFolder& state_;
  store::Store& store_;
  Fd listener_;
  Fd events_;
  std::map<std::string, ino_t> inodes_;  // By the file's name, with its leading slash.
  std::string fault_;
};

}  // namespace berth::standalone
